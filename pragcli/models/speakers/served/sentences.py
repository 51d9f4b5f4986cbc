"""Finds the caption in a chat model's reply, or the reason why it has none."""

import re
from collections.abc import Sequence

from pragcli.core.reasoning import without_reasoning
from pragcli.core.text import tidy
from pragcli.decoding.protocol import Sentence
from pragcli.models.speakers.served.replies import Reply, Token

EMPTY = "The server's reply was empty."
ONLY_REASONING = "The model used all its tokens before it finished reasoning."

_UNKNOWN_LOG_PROB = -9999  # what the API gives for a token outside its list of the likeliest
_QUOTED_CHARACTERS = 200
_LABEL = re.compile(r"^([-*>]|#+|1\.) |^(caption|answer): |</?answer>|<\|\w+_of_box\|>", re.I)
_QUOTED = re.compile(r'["“]([^"“”]*)["”]?')
# A caption may begin in the first person too ("I can see a dog", "I can't believe it's not ...").
_REFUSAL = re.compile(
    r"""
    (i('m|\ am)\ (\w+\ )?sorry | i\ apologi[sz]e | (my\ )?apologies)
        ([,.!;] | \ (but|i|for|that)\b | $)
    | (sorry|unfortunately)[,.!]?\ (but\ )?(i|as|this|that|there|it)\b
    | as\ an?\ (ai|(large\ )?language\ model|text-based)\b
    | i('m|\ am)\ (just\ |only\ )?an?\ (ai|(large\ )?language\ model|text-based)\b
    | (i('m|\ am)\ afraid,?\ (that\ )?)?
      i(\ can't|\ can\ ?not|\ won't|\ will\ not|\ couldn't|\ could\ not|\ must\ (decline|refuse)
        | ('m|\ am|\ was)\ (unable|not\ (able|allowed|permitted|going\ to|comfortable))
        | \ (don't|do\ not)\ (know\ who|feel\ comfortable|have\ the\ ability
                              | see\ (an?|any|the)\ (image|photo|picture))
      )\b(?!\ (believe|wait|stop|get\ enough|help\ but)\b)
    | (es\ )?tut\ mir\ leid, | lo\ siento, | (je\ suis\ )?désolée?, | mi\ dispiace, | desculpe,
    | (很|非常)?抱歉[，,] | 对不起[，,] | 申し訳(ありません|ございません)
    """,  # noqa: RUF001
    re.I | re.X,
)


def sentence_in(reply: Reply, max_length: int, of_text: bool = False) -> Sentence:
    """Return the first line of substance in a reply's answer, without labels, quotes or Markdown.

    With `of_text`, words of refusal are left alone, as they may be a right translation.
    """
    if reply.is_filtered:
        return _refused("The server filtered it", reply.message.refusal or "")
    if reply.message.refusal:
        return _refused("The model refused", reply.message.refusal)
    answer = reply.answer
    lines = [(n, text) for n, line in enumerate(answer.split("\n")) if (text := _plain(line))]
    if not lines:
        warning = ONLY_REASONING if reply.is_cut else EMPTY
        return Sentence("", truncated=reply.is_cut, warning=warning)
    number, text = next((line for line in lines if not line[1].endswith(":")), lines[0])
    if not of_text and _REFUSAL.match(text.replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")):
        return _refused("The model refused", text)
    has_ended = (reply.message.content or "").rstrip(" ").endswith("\n")
    truncated = reply.is_cut and number == answer.count("\n") and not has_ended
    tokens = _on_line(_tokens_of_answer(reply), number)
    # Given room for reasoning, the server no longer holds the caption to the limit.
    if reply.had_room and sum(bool(token.token) for token in tokens) > max_length:
        tokens, truncated = tokens[:max_length], True
        text = _plain("".join(token.token for token in tokens))
    elif reply.had_room and len(words := text.split()) > max_length:
        text, truncated = " ".join(words[:max_length]), True
    if log_probs := [token.logprob for token in tokens if token.logprob > _UNKNOWN_LOG_PROB]:
        return Sentence(text, sum(log_probs), len(log_probs), truncated)
    return Sentence(text, truncated=truncated)


def _refused(what: str, words: str) -> Sentence:
    quoted = "".join(filter(str.isprintable, tidy(words)))[:_QUOTED_CHARACTERS].rstrip(".")
    return Sentence("", warning=f"{what} ({quoted})." if quoted else f"{what}.")


def _plain(line: str) -> str:
    text = _LABEL.sub("", tidy(line.replace("**", ""))).strip()
    return quoted[1].strip() if (quoted := _QUOTED.fullmatch(text)) else text


def _tokens_of_answer(reply: Reply) -> list[Token]:
    """Return the tokens from the answer's start on, or none if that can't be found among them."""
    tokens = (reply.logprobs and reply.logprobs.content) or []
    spelled = "".join(token.token for token in tokens)
    start = spelled.rfind(reply.answer)  # the last, since reasoning may hold a draft of it
    if start < 0:  # tokens that split a character are spelled in some other way
        rest = without_reasoning(spelled)
        if reply.shows_reasoning and rest == spelled.strip():
            return []
        start = spelled.rfind(rest)
    for place, token in enumerate(tokens):
        if start < len(token.token):
            return [Token(token=token.token[start:], logprob=token.logprob), *tokens[place + 1 :]]
        start -= len(token.token)
    return []


def _on_line(tokens: Sequence[Token], number: int) -> list[Token]:
    found, line = [], 0
    for token in tokens:
        if line <= number <= line + token.token.rstrip().count("\n"):
            found.append(token)
        line += token.token.count("\n")
    return found
