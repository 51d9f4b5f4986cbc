// Shows a photo as large as the window, and on a click at its full size.
import { photoUrl } from "./api.js";
import { byId, element } from "./dom.js";

export const isEnlarged = () => byId("zoom").open;

export function enlarge(image) {
  const img = element("img", { src: photoUrl(image, "large"), alt: image });
  img.onclick = ({ offsetX, offsetY }) => {
    const [across, down] = [offsetX / img.width, offsetY / img.height], frame = byId("zoomed");
    img.classList.toggle("full");
    frame.scrollTo(across * img.width - frame.clientWidth / 2, down * img.height - frame.clientHeight / 2);
  };
  byId("zoomed").replaceChildren(img);
  byId("zoomed-name").textContent = image;
  byId("zoom").showModal();
}

// Left on the photo's button, the focus would make the next Enter enlarge it again.
byId("zoom").onclose = () => byId("name").focus({ preventScroll: true });
