// Talks to the server.
export async function request(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, { ...options, signal: AbortSignal.timeout(20000) }).catch(() => {
    throw new Error("The server can't be reached. Start `pragcap review` again, and then try again.");
  });
  const reply = await response.json().catch(() => ({ detail: "The server gave no answer. Please try again." }));
  if (!response.ok) throw Object.assign(new Error(reply.detail), { status: response.status });
  return reply;
}

export const fetchCard = (image) => request(`api/card?${new URLSearchParams({ image })}`);
export const photoUrl = (image, size) => `photo?${new URLSearchParams({ image, size })}`;
