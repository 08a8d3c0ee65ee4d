"""The reply just before the cut, which the new results or the new turn answer."""

from leadline.fit.scene import Scene
from leadline.fit.sections.base import Claim, Draft, SectionWriter


def _claim(scene: Scene) -> Claim:
    history, reply = scene.history, scene.newest.reply
    most = int(scene.room * scene.policy.newest_reply)
    return Claim(min(sum(map(history.size, reply)), most), sum(map(history.floor, reply)))


def _write(draft: Draft, tokens: int) -> None:
    draft.hold(draft.scene.newest.reply, tokens)


SECTION = SectionWriter("recent", "it is recent", _claim, _write, holds=True, promised=False)
