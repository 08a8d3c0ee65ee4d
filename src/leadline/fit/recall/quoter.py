"""The quotes for one unit after the cut: for its turn, or for its step."""

from collections.abc import Callable

from leadline.fit import wording
from leadline.fit.history import Unit
from leadline.fit.layout import RECENT, Bundles
from leadline.fit.recall import ranking
from leadline.fit.recall.corpus import Corpus
from leadline.fit.recall.picking import Picker
from leadline.fit.recall.sources import Source, is_repeatable, of_files, of_words
from leadline.fit.recall.view import InView
from leadline.fit.recall.working import file_scores
from leadline.fit.scene import Scene
from leadline.fit.search import scoring
from leadline.fit.search.queries import Likeness, question_of


def through(scene: Scene, corpus: Corpus, asker: int) -> Corpus:
    """With what was said between the cut and a turn, which may answer it or correct its answer."""
    history, span = scene.history, range(scene.cut, asker)
    return corpus.extended(history, of_words(history, span, asker), span) if span else corpus


class Quoter:
    def __init__(
        self, scene: Scene, corpus: Corpus, unit: Unit, in_view: Callable[[bool], InView]
    ) -> None:
        """`in_view` gives what the prompt shows: near its end, or else anywhere."""
        self._scene, self._history, self._corpus = scene, scene.history, corpus
        self._unit, self._in_view = unit, in_view
        self._since = [e for e in scene.history.events[scene.event_count :] if e.reply < unit.stop]
        self._files = corpus.files
        if self._since:
            self._files = corpus.files.after(scene.history, self._since)

    def for_turn(self, asker: int, tokens: int, likeness: Likeness | None) -> Bundles:
        """A question's matches are repeated beside it, even if they are in view far above."""
        history, corpus = self._history, through(self._scene, self._corpus, asker)
        if not (places := ranking.for_turn(self._scene, corpus, asker, likeness)):
            return []
        itself = InView(history, {asker: RECENT})
        picker = Picker(self._scene, corpus, tokens, itself, self._is_outdated)
        bundles, near = picker.pick(places, question_of(history.words(asker))), self._in_view(True)
        return [] if all(near.shows(bundle[0].text) for bundle in bundles) else bundles

    def for_step(self, tokens: int) -> tuple[str, Bundles]:
        """A title and its quotes. A step that changed a file gets that file's text as it now is."""
        if bundles := self._for_its_edits(tokens):
            return wording.WORKING_SET, bundles
        return wording.RECALLED, self._for_its_order(tokens) or self._for_its_names(tokens)

    def _for_its_edits(self, tokens: int) -> Bundles:
        history, unit = self._history, self._unit
        actions = [event.action for event in self._since if event.reply >= unit.start]
        edited = [
            self._files.file(e.subject) for a in actions for e in a.effects if e.kind == "edit"
        ]
        files = {file.path: file for file in edited}
        corpus = Corpus(self._files).extended(history, of_files(history, files.values()))
        if not corpus.sources:
            return []
        _, instruction = ranking.instruction_before(history, unit.stop)
        queries = [instruction, ranking.step_query(history, unit)]
        scores = file_scores(history, corpus, dict.fromkeys(files, 1), queries)
        places = scoring.descending(scores, self._scene.policy.weakest_file_quote)
        return Picker(self._scene, corpus, tokens, self._in_view(False)).pick(places)

    def _for_its_order(self, tokens: int) -> Bundles:
        """For its first few steps, an order's best matches stay near the prompt's end."""
        history, unit = self._history, self._unit
        if (order := history.order_at(unit.start)) is None:
            return []
        steps = history.units_before(unit.stop) - history.units_before(order)
        is_new = steps <= self._scene.policy.steps_after_order
        return self.for_turn(order, tokens, None) if is_new else []

    def _for_its_names(self, tokens: int) -> Bundles:
        if not (places := ranking.for_step(self._scene, self._corpus, self._unit)):
            return []
        picker = Picker(self._scene, self._corpus, tokens, self._in_view(False), self._is_outdated)
        return picker.pick(places)

    def _is_outdated(self, source: Source, text: str) -> bool:
        """Whether the calls since the cut have replaced a passage."""
        if source.view:
            views = self._files.file(source.path).views
            return not any(text in v.text and v.changes == source.view.changes for v in views)
        if source.kind == "plan":
            since = range(self._scene.cut, self._unit.stop)
            return any(plan.index in since for plan in self._history.plans)
        if source.kind == "user":
            return False
        if event := self._history.results.get(source.index):
            again = any(later.action.key == event.action.key for later in self._since)
            if (again and is_repeatable(event)) or self._files.changed_after(event):
                return True
        return self._files.is_outdated(text, source.index)
