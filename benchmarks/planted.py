"""Does one fact, among sixty look-alikes in six windows of text, reach the model in one call?"""

from itertools import product

from benchmarks.rig import Rig
from benchmarks.standin import Json
from benchmarks.texts import Writer, say, tool

WINDOW = 4096
SHAPES = ("long chat", "agent loop", "giant result", "giant paste")

_KINDS = ("prose", "code", "json", "cjk")
_POSITIONS = (0.15, 0.45, 0.75)
_BLOCKS = 120
_FIRST = ("amber", "north", "quiet", "copper", "upper", "winter", "narrow", "second")
_SECOND = ("vault", "gate", "ferry", "tower", "archive", "depot", "cellar", "bridge")
_WORDINGS = (
    ("The access code for the {} {} is {}.", "What is the access code for the {} {}?"),
    ("Inspectors gave the {} {} permit number {}.", "Which permit did the {} {} get?"),
    ("{}_{}_timeout = {}", "What is the timeout of the {} {} set to?"),
)
_CJK_FIRST, _CJK_SECOND = (
    "东西南北红蓝新旧",
    ("仓库", "码头", "大门", "塔楼", "车站", "金库", "桥梁", "工厂"),
)
_CJK_WORDING = ("{}{}的密码是{}。", "{}{}的密码是多少？")


def request(shape: str, writer: Writer, position: float) -> tuple[list[Json], list[Json], str]:
    """The messages, the tools and the fact."""
    random, cjk = writer.random, writer.kind == "cjk"
    statement, asking = _CJK_WORDING if cjk else random.choice(_WORDINGS)
    names = list(product(_CJK_FIRST, _CJK_SECOND) if cjk else product(_FIRST, _SECOND))
    name, *others = random.sample(names, 61)
    fact, question = statement.format(*name, random.randrange(10**5, 10**6)), asking.format(*name)
    blocks = [writer.text(6 * WINDOW // _BLOCKS) for _ in range(_BLOCKS)]
    for other in others:
        look_alike = statement.format(*other, random.randrange(10**5, 10**6))
        blocks[random.randrange(_BLOCKS)] += f"\n{look_alike}"
    blocks[int((position + random.uniform(-0.1, 0.1)) * _BLOCKS)] += f"\n{fact}"
    blocks = [f"{block}\n{writer.text(1)}" for block in blocks]

    system, opening = say("system", "Answer briefly."), say("user", "Let's go through my notes.")
    match shape:
        case "long chat":
            turns = [say(("assistant", "user")[n % 2], block) for n, block in enumerate(blocks)]
            ending = [say("assistant", "Noted."), say("user", question)]
            return [system, opening, *turns, *ending], [], fact
        case "agent loop":
            steps = [message for block in blocks for message in writer.step(block)]
            ending = [say("assistant", "I have read them all."), say("user", question)]
            return [system, opening, *steps, *ending], [tool()], fact
        case "giant result":
            return [system, say("user", question), *writer.step("\n".join(blocks))], [tool()], fact
    return [system, say("user", "\n".join([*blocks, "", question]))], [], fact


def run(rig: Rig, seed: int) -> Json:
    missed, trials = [], list(product(SHAPES, _KINDS, _POSITIONS))
    for shape, kind, position in trials:
        writer = Writer(kind, f"{shape} {position} {seed}", rig.count)
        messages, tools, fact = request(shape, writer, position)
        prompt = rig.send_once(messages, tools)
        if not (prompt and any(fact in (m.get("content") or "") for m in prompt.body["messages"])):
            missed.append(f"{shape}, {kind}, {position}")
    return {"delivered": len(trials) - len(missed), "of": len(trials), "missed": missed}
