"""Skills and rule files that the agent or its client loaded, whole and newest first."""

from leadline.fit import wording
from leadline.fit.layout import FENCE_TOKENS, LABEL_TOKENS, Quote
from leadline.fit.lines import unwrapped
from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter

_RULES_BACK = 200


def _loaded(scene: Scene) -> list[int]:
    """The newest copy of each that fits. The opening turn keeps its own."""
    history, newest = scene.history, dict[int, int]()
    tokens = int(scene.room * scene.policy.rules)
    for index in reversed(scene.last(history.rules, _RULES_BACK)):
        event = history.results.get(index)
        key, size = event.action.key if event else history.keys[index], _size(scene, index)
        in_opening = scene.opening is not None and index < scene.opening.stop
        if key not in newest and not in_opening and size <= tokens:
            newest[key], tokens = index, tokens - size
    return list(newest.values())


def _size(scene: Scene, index: int) -> int:
    return scene.history.size(index) + 3 * LABEL_TOKENS


def _claim(scene: Scene) -> Claim:
    loaded = _loaded(scene)
    return Claim(sum(_size(scene, index) for index in loaded) + FENCE_TOKENS * bool(loaded))


def _quotes(draft: Draft, index: int) -> list[Quote]:
    """A rule file is quoted as it now stands."""
    history, corpus = draft.history, draft.corpus
    event = history.results.get(index)
    if event and (paths := [e.subject for e in event.action.effects if e.kind == "read"]):
        path = corpus.files.file(paths[0]).path
        views = [source for source in corpus.sources if source.path == path]
        return [corpus.quote(history, source, 0, len(source.text or "")) for source in views]
    return [Quote(index, 0, history.source_of(index), unwrapped(history.messages[index].text))]


def _write(draft: Draft, tokens: int) -> None:
    missing = [i for i in _loaded(draft.scene) if not draft.is_whole(i)]
    draft.add(wording.RULES, list(filter(None, (_quotes(draft, i) for i in missing))), tokens)


SECTION = SectionWriter("rules", "it is a skill or a rule file", _claim, _write)
