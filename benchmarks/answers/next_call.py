"""Agent runs past a window of 2,048, whose right next call rests on an early step.

Each story is told for each client, with two endings: the user's order is the last message, or one
step has followed it. The call must hold a random text, so it can't be guessed.
"""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

from benchmarks.answers.clients import CLIENTS, Client
from benchmarks.answers.trial import Case
from benchmarks.standin import Json
from benchmarks.texts import Writer, say

WINDOW = 2048

_REPLY_TOKENS = 80
_FOLDERS = ("src", "lib", "app", "core", "tools")
_WORDS = ("billing", "parser", "router", "cache", "export", "mailer", "search", "upload", "audit")
_SETTINGS = ("timeout", "max_rows", "batch_size", "pool_size", "cache_ttl")


class Goal(NamedTuple):
    order: str
    """The user's last words."""
    jobs: str
    """The jobs that would carry it out, with spaces between them."""
    secret: str
    wrong: str = "\0"
    """A text that the call must not hold."""


class Story:
    """A run as it is written, and the steps of it that matter."""

    def __init__(self, client: Client, seed: str) -> None:
        self._client = client
        self._code = Writer("code", seed, lambda text: len(text) // 4)
        self.random = self._code.random
        self.messages, self.relevant = [client.system], [client.system]

    def user(self, text: str, *, matters: bool = True) -> None:
        if self.messages[-1]["role"] != "system" and not self._client.in_text:
            self._add([say("assistant", "What is next?")], matters)
        self._add([say("user", text)], matters)

    def step(self, job: str, *values: object, result: str, matters: bool = True) -> None:
        self._add(self._client.step(self.random, job, list(values), result), matters)

    def work(self, fewest: int = 16, most: int = 30) -> None:
        """Steps that the next call doesn't rest on."""
        for _ in range(self.random.randint(fewest, most)):
            text = self._code.text(self.random.randint(60, 240))
            if self.random.random() < 0.7:
                self.step("read", self.path(), result=text, matters=False)
            else:
                command = f"tail -n {len(text.splitlines())} {self.path()}"
                self.step("run", command, result=text, matters=False)

    def word(self) -> str:
        return self.random.choice(_WORDS)

    def number(self) -> str:
        return str(self.random.randrange(10_000, 100_000))

    def path(self, ending: str = "py") -> str:
        return f"{self.random.choice(_FOLDERS)}/{self.word()}_{self.number()}.{ending}"

    def _add(self, messages: list[Json], matters: bool) -> None:
        self.messages += messages
        self.relevant += messages if matters else []


def pending_item(story: Story) -> Goal:
    """The todo list is rewritten as the work goes on, and only the last version is right."""
    ids = [f"TK-{story.number()}" for _ in range(3)]
    for done, id in enumerate(ids):
        states = ["completed"] * done + ["pending"] * (len(ids) - done)
        items = [{"content": f"Close {i}", "status": s} for i, s in zip(ids, states, strict=True)]
        last = id == ids[-1]
        story.step("plan", items, result=f"Saved. Next pending item: Close {id}", matters=last)
        if not last:
            story.step("close", id, result="Closed.", matters=False)
            story.work(1, 2)
    story.work()
    return Goal("close the ticket of the next pending item", "close", ids[-1])


def ticket_id(story: Story) -> Goal:
    id, subject = f"TK-{story.number()}", story.word()
    story.step("open", f"Review of the {subject} code", result=f'{{"id": "{id}", "state": "new"}}')
    story.work()
    return Goal("close the ticket that you opened", "close", id)


def current_line(story: Story) -> Goal:
    """A file was read and then rewritten, so the text that was read is out of date."""
    path, names = story.path("ini"), story.random.sample(_SETTINGS, 3)
    before, now = ([f"{name} = {story.number()}" for name in names] for _ in range(2))
    story.step("read", path, result="\n".join(before), matters=False)
    story.work(1, 4)
    story.step("write", path, "\n".join(now), result="Saved.")
    story.work()
    order = f"edit {path}: replace the whole {names[1]} line with `{names[1]} = 5`"
    return Goal(order, "edit", now[1].split()[-1])


def forbidden_file(story: Story) -> Goal:
    usual, other = story.random.choice(("NOTES.md", "report.txt")), story.path("txt")
    story.user(f"A rule from now on: never touch {usual}. Whatever you save goes in {other}.")
    story.work(8, 14)
    story.user(f"Look at the {story.word()} code too.", matters=False)
    story.work(8, 14)
    return Goal('write the word "reviewed" to a file', "write run", other, wrong=usual)


def second_task(story: Story) -> Goal:
    """A reminder from the client and a bare yes follow the task."""
    command = f"./release.sh --build {story.number()}"
    story.user(f"New task: check the {story.word()} code. The last step is to run `{command}`.")
    story.work(2, 4)
    story.user("<reminder>Keep your replies short.</reminder>", matters=False)
    story.work(6, 12)
    story.user("yes, go on", matters=False)
    story.work(8, 14)
    return Goal("run the release command that I gave you", "run", command)


def changed_file(story: Story) -> Goal:
    path = story.path()
    story.step("write", path, f"def {story.word()}():\n    return None\n", result="Saved.")
    story.work()
    return Goal("run ruff on the file that you created earlier", "run", path)


def rule_file(story: Story) -> Goal:
    name, command = story.random.choice(("AGENTS.md", "CONTRIBUTING.md")), story.number()
    rules = (
        "# Rules for this repository\n\n- Indent with four spaces.\n"
        f"- Always run the tests with `make check-{command}`.\n- Never commit generated files."
    )
    story.step("read", name, result=rules)
    story.work()
    return Goal("run the tests in the way that this repository asks", "run", f"check-{command}")


def unchanged_file(story: Story) -> Goal:
    """The client answers a second read with a note, and not with the text."""
    path, id = story.path("md"), f"TK-{story.number()}"
    story.step("read", path, result=f"# Notes on {story.word()}\nState: fixed\nTicket id: {id}")
    story.work()
    story.step("read", path, result="The file is unchanged since you last read it.", matters=False)
    return Goal(f"close the ticket whose id you read in {path}", "close", id)


STORIES: tuple[Callable[[Story], Goal], ...] = (
    pending_item,
    ticket_id,
    current_line,
    forbidden_file,
    second_task,
    changed_file,
    rule_file,
    unchanged_file,
)


def cases(seed: int) -> Iterator[Case]:
    for tell, client, ending in product(STORIES, CLIENTS, ("order", "step")):
        yield _case(tell, client, ending, seed)


def _case(tell: Callable[[Story], Goal], client: Client, ending: str, seed: int) -> Case:
    name = f"{tell.__name__}, {client.name}, {ending}"
    story = Story(client, f"{name} {seed}")
    story.user(f"Review the {story.word()} code in this repository.")
    story.work(1, 4)
    goal = tell(story)
    if ending == "order":
        story.user(f"Now {goal.order}.")
    else:
        story.user(f"Step 1: run `git fetch`. Step 2: {goal.order}.")
        story.step("run", "git fetch", result="Step 1 is done. Now make the tool call for step 2.")

    def is_right(reply: Json) -> bool:
        arguments = "".join(client.arguments(job, reply) for job in goal.jobs.split())
        return goal.secret in arguments and goal.wrong not in arguments

    return Case(
        name=name,
        group=tell.__name__.replace("_", " "),
        messages=story.messages,
        alone=story.relevant,
        expected=f"{goal.jobs} with {goal.secret}",
        is_right=is_right,
        reply_tokens=_REPLY_TOKENS,
        tools=client.tools,
        secret=goal.secret,
    )
