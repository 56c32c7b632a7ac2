"""ProML's mask-reducible prompts (section 4.1), and a registry for more."""

from collections.abc import Callable, Mapping, Sequence

from ..data.types import Sentence
from ..errors import FewshotError

Prompted = tuple[Sequence[str], Sequence[bool]]
PromptFunction = Callable[[Sentence, Mapping[str, str]], Prompted]
_PROMPTS: dict[str, PromptFunction] = {}


def register_prompt(name: str) -> Callable[[PromptFunction], PromptFunction]:
    """Decorate `f(sentence, names) -> (words, mask)`; the mask is True on the sentence's words."""

    def register(function: PromptFunction) -> PromptFunction:
        _PROMPTS[name] = function
        return function

    return register


def apply_prompt(name: str, names: Mapping[str, str], sentence: Sentence) -> Prompted:
    if name not in _PROMPTS:
        raise FewshotError(f"No prompt is registered as {name!r}. Known: {sorted(_PROMPTS)}.")
    words, mask = _PROMPTS[name](sentence, names)
    if tuple(word for word, own in zip(words, mask, strict=True) if own) != sentence.words:
        raise FewshotError(f"The prompt {name!r} is not mask-reducible: it may only insert words.")
    return words, mask


@register_prompt("plain")
def plain(sentence: Sentence, names: Mapping[str, str]) -> Prompted:
    return sentence.words, [True] * len(sentence)


@register_prompt("option_prefix")
def option_prefix(sentence: Sentence, names: Mapping[str, str]) -> Prompted:
    """Prompt A: `other , person , place : Ada lives here`."""
    prefix = [*" , ".join(["other", *names.values()]).split(), ":"]
    return [*prefix, *sentence.words], [False] * len(prefix) + [True] * len(sentence)


@register_prompt("label_aware")
def label_aware(sentence: Sentence, names: Mapping[str, str]) -> Prompted:
    """Prompt B: `[ Ada | person ] lives here`."""
    words: list[str] = []
    mask: list[bool] = []
    for i, word in enumerate(sentence.words):
        before = ["[" for m in sentence.mentions if m.start == i]
        closing = (names[m.label] for m in sentence.mentions if m.end == i + 1)
        after = [part for name in closing for part in ("|", *name.split(), "]")]
        words += [*before, word, *after]
        mask += [False] * len(before) + [True] + [False] * len(after)
    return words, mask
