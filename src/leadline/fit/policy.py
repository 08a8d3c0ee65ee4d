"""The choices behind a compaction. A share is a part of the room that the head leaves."""

from msgspec import Struct


class Policy(Struct, frozen=True, kw_only=True):
    recall: bool = True
    """Whether the newest turn or step gets quotes."""
    recall_tokens: int | None = None
    """The most to quote for one turn. None takes `quote_share`."""
    summary_tokens: int = 0
    """The room that the marker keeps for a model's summary."""
    without: frozenset[str] = frozenset()
    """Sections to leave out, to measure what each is worth."""

    # When to compact, and how far.
    low_mark: float = 0.38
    """A compaction keeps this much. More costs more prefill, as the next one comes sooner."""
    low_mark_between_peers: float = 0.22
    """Their turns are short, and a long run of them draws a small model away from the quotes."""
    high_mark: float = 0.75
    """It may keep this much, if the sections need it."""
    most_promised: float = 0.88
    """Or this much, to keep the instruction, the rules and the plan whole."""
    most_headroom: float = 0.1
    """It comes early, at a reply's end, if less than this is left for the next message."""
    least_headroom: float = 0.04
    """That message may count for this much, however much its quotes take."""
    headroom_decay: float = 0.9
    """It is expected to be as large as recent ones, which fade at this rate."""
    beside_giant: float = 0.4
    """What the sections keep beside a new turn that is too large to stay whole."""
    least_for_giant: float = 0.75
    """A message that is shrunk gets at least this much of the rest, ahead of quotes."""

    # What kind of conversation it is.
    agent_units: int = 16
    """It is an agent's while one of this many newest units made a call."""
    peer_share: float = 0.3
    """A user who wrote this much of a chat is talking with a peer, and not to an assistant."""

    # The instruction.
    whole_turn: float = 0.8
    """The opening turn and the newest stay whole up to this size."""
    most_instruction: float = 0.85
    """The two together take no more than this."""
    cut_live_turn: float = 0.5
    """What a larger turn is cut to while it is being carried out."""
    cut_past_turn: float = 0.15
    """And what it is cut to afterwards."""
    lead_in: float = 0.06
    """The messages just before the newest turn, such as the offer that a "yes" accepts."""
    most_lead_in: float = 0.15
    """If even their stubs take more than this, the turn is quoted without them."""

    # What the user said.
    orders_of_agent: float = 0.12
    orders_of_chat: float = 0.3
    orders_of_peers: float = 0.04
    orders_in_hand: int = 5
    """How many of an agent's newest orders come before all older ones."""
    newest_orders: float = 0.4
    """Those may take this much, to stay whole."""
    gist_tokens: int = 110
    """Where not every turn can stay whole, a longer one is cut to its statements."""
    short_reply_tokens: int = 48
    """A reply up to this size is quoted with the turn that it settles."""

    # The most that each other section claims.
    system_notes: float = 0.25
    plan: float = 0.3
    rules: float = 0.4
    changed_files: float = 0.25
    work_log: float = 0.05
    """The log besides the names of the changed files."""
    read_files: float = 0.08
    """The list of files read, within the log."""
    newest_reply: float = 0.6
    writings: float = 0.2
    working_set: float = 0.22
    least_recent: float = 0.05
    """Recent turns also get all that the others leave."""
    largest_recent_step: float = 0.6
    """One step may take this much of the recent turns' room."""
    least_claim: int = 160
    """In a small window, a share of fewer tokens than this is raised to it."""

    # The room for quotes.
    quote_share: float = 0.14
    step_quote_share: float = 0.08
    """An agent's steps are many, so each gets less than a chat's turn."""
    least_quote_tokens: int = 200
    most_quote_tokens: int = 800
    most_quote_share: float = 0.25
    lasting_quotes: float = 0.09
    """The quotes of an agent's earlier steps stay, in this much, so that the cache holds."""
    lasting_steps: int = 48
    """Only this many steps after a compaction have quotes that stay."""
    referred: float = 0.7
    """What a turn asks for by name may take this much."""
    restored: float = 0.4
    """So may the earlier result that a repeated call stands for."""

    # Which passages a turn gets. Each `weakest` is a share of the best passage's score.
    least_coverage: float = 0.2
    """The best passage must hold this share of a question's words, weighed by their rarity."""
    weakest_quote: float = 0.42
    weakest_in_a_run: float = 0.6
    weakest_between_peers: float = 0.3
    sureness: float = 0.1
    """Between peers, that share rises by this much if the best passage holds the whole question."""
    unchanged_file_weight: float = 0.5
    """In a run, a file that was only read shares many everyday words with any order."""
    assistant_weight: float = 0.4
    """How much an assistant's passage counts beside its user's."""
    reply_echo: float = 0.5
    """How much a user's turn gains from a match in the reply to it."""
    whole_thought_tokens: int = 140
    """A message or a list up to this size is quoted whole."""
    whole_turn_tokens: int = 420
    """So is a user's turn, up to this size."""
    near_tokens: int = 300
    """If every match is within this many tokens of the prompt's end, none is quoted."""

    # Which passages a step gets.
    step_coverage: float = 0.5
    """A passage is quoted if it holds this share of what the agent said in the step."""
    most_holders: int = 3
    """Or if it has a name from the step that no more than this many passages hold."""
    most_step_quotes: int = 2
    weakest_step_quote: float = 0.6
    weakest_file_quote: float = 0.4
    """For the file that the step edited."""
    steps_after_order: int = 2
    """An order's own matches are kept near the prompt's end for this many steps."""
