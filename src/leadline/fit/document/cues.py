"""Words that hint at what an instruction wants, in fifteen languages.

They only tip a choice that the shape of the text and of the answers leaves open. An instruction
with none of them is still found, and its document is still read whole.
"""

import re


def _any_of(spaced: str, unspaced: str = "") -> re.Pattern[str]:
    """A `spaced` entry must begin a word. The others are of scripts that don't mark words."""
    starts = "|".join(spaced.split()).replace("_", r"\s")
    return re.compile("|".join([rf"\b(?:{starts})", *unspaced.split()]), re.IGNORECASE)


REWRITES = _any_of(
    r"""translat re-?writ rephras paraphras proof-?read reformat convert\b reproduc verbatim
    (?:return|give|output|print|send|repeat)\b[^.?\n]{0,20}\b(?:complete|whole|entire|full)\b
    (?:fix|correct)\b[^.?\n]{0,20}\b(?:typos|spelling|grammar)
    übersetz umschreib umformulier tradu[cziş] réécri reformul reescrib reescrev riscriv vertaal
    herschrijf przetłumacz przepisz перев[её]д переклад перепиш çevir översätt""",
    "翻译 翻譯 译成 改写 重写 润色 翻訳 訳して 書き直 校正 번역 ترجم अनुवाद",
)
"""The answer is the document over again, changed."""

CONDENSES = _any_of(
    r"""summar tl;?dr gist\b overview outline\b abstract\b recap shorten condens count\b
    how_(?:many_times|often) total\b average rank\b sort(?:ed)?\b top_\d most\b main\b overall
    key_(?:point|idea|theme|takeaway|finding) takeaway compare
    zusammen(?:ge)?fass fass(?:e|en|t)?\b zähl wie_oft wichtigst haupt résum resum synth[èé]
    compte[sz]?\b principa(?:l|ux) cuenta\b cu[aá]ntas_veces riass samenvat vat\b streszcz streść
    podsumuj кратк резюм суммир перескаж подсчит посчит основн главн підсум özet sammanfatt""",
    "总结 總結 摘要 概括 概述 要点 主要 统计 要約 要点 まとめ 数え 요약 لخص تلخيص ملخص सारांश",
)
"""The answer is much shorter than the document, and weighs its parts against each other."""

LISTS = _any_of(
    r"""list(?:e|en|ez|a|ar)?\b enumer extract\b itemi[sz]e auflist aufzähl nenne énum extrai
    extrae\b elenca lijst wymień перечисл список выпиш перелі listele""",
    "列出 列举 罗列 提取 列挙 一覧 リスト 抽出 나열 목록 قائمة اذكر सूची",
)
"""The answer is what each part holds of some kind of item."""

EXTENT = _any_of(
    r"""all\b every each\b whole\b entire complete\b throughout except\b the_rest\b anywhere
    alle[nrs]?\b jede[mnrs]?\b sämtlich ganze gesamte tou(?:s|t|te|tes)\b chaque enti[eè]r
    tod[oa]s?\b cada\b tutt[aeio]\b ogni\b elke?\b hele\b wszystk każd cał[yaeo] вс[еёяю]\b всех
    весь кажд целиком усі\b tüm bütün alla\b varje""",
    r"所有 全部 全文 整个 整篇 每[个一] すべて 全て 全体 모든 전체 جميع \bكل\b सभी पूर[ाेी]",
)
"""The instruction is about all of something."""

DOCUMENT = _any_of(
    r"""do[ck]ument text[eo]?\b tekst testo\b file\b paper\b article report\b contract licen[cs]e
    transcript manual\b book\b paste attach above\b below\b following datei vertrag obige folgende
    fichier ci-dess suivant archivo arquivo siguiente seguente документ текст файл belge metn?i""",
    "文档 文件 文章 本文 全文 以上 以下 上面 下面 文書 ドキュメント 上記 문서 النص مستند दस्तावे",
)
"""The instruction names what was handed over."""

ADDRESSES = _any_of(
    r"""please (?:can|could|would|will)_you here(?:'s|_is|_are) i_(?:need|want|have|got) tell_me
    give_me explain review\b bitte (?:kannst|könntest)_du können_sie (?:peux|pourrais)-tu
    (?:pouvez|pourriez)-vous s'il_(?:te|vous) voici por_favor puedes podrías podes?\b puoi
    per_favore kun_je proszę możesz пожалуйста можешь можете lütfen""",
    "请 請 帮我 ください くれますか 주세요 줘 فضلك कृपया",
)
"""Someone is speaking to the model."""

ORDER = _any_of(
    r"""add_ answer_ analy[sz]e_ change_ check_ create_ describe_ do_not_ don't_
    draft_ edit_ explain_ find_ fix_
    give_ identify_ improve_ keep_ make_ read_ remove_ replace_ reply_ respond_ return_ show_
    tell_ turn_ use_ write_"""
)
"""An English order often begins with one of these."""

OPEN = re.compile(
    r"^\W*(?:(?:what|who) (?:are|were)|(?:what|which) \w+[^\Wsu]s)\b(?<!does)"
    r"|\b(?:should i|you think|wrong|missing|quel(?:le)?s|cuáles|quais|quali|какие)\b|哪些",
    re.IGNORECASE,
)
"""A question of this form asks for a set of things or a judgement."""

DOUBTFUL = re.compile(
    r"^\W*(?:is|are|was|does|do|did|can|could|would|should|will|why|any)\b"
    r"|^\W*how (?!many|much|long|old)|\b(?:you\b|about\W*$)",
    re.IGNORECASE,
)
"""An English question of this form seldom has its answer in one sentence."""

HOW_MANY_WANTED = re.compile(r"\d|\b(?:two|three|four|five|six|seven|eight|nine|ten|few)\b", re.I)
"""A list that is to have so many items must be chosen, and not just gathered."""

QUESTION = re.compile(
    r"[?？؟¿]|^\W*(?:what|which|who|whose|when|where|how|tell me)\b|[かの吗呢][。.]?\s*$",
    re.IGNORECASE,
)

FILLERS = _any_of(
    r"""(?:many|much|long|tell|say|says|according|find|look|briefly|mentioned)\b
    (?:document|text|above|below)\b (?:hier|über|steht|lautet|viele|lange|welche[mnrs]|wann)\b
    (?:quel|quelle|combien|quand|dans|pour|sont)\b (?:cuál|cuánt[oa]s?|cuándo|dónde|quién|aquí)\b
    (?:qual|quale|quant[oaie]s?|quando|dove|onde|quem|aqui|sobre)\b (?:welke?|hoeveel|waar)\b
    (?:здесь|сколько|когда|какой|какая|каков|такое|такой|такая|сказано)\b""",
    "多少 什么 什麼 是谁 哪个 哪里 关于 "
    "について ですか ますか とは 何 誰 무엇\\w* 누구\\w* 얼마\\w*",
)
"""A question has these words, and its answer doesn't."""

ENGLISH_QUESTION = re.compile(r"\b(?:what|which|who|whose|when|where|how|the)\b", re.IGNORECASE)

THANKS = _any_of(
    r"""thank thx\b cheers ok(?:ay)?\b great\b perfect got_it bye danke vielen_dank merci gracias
    obrigad grazie bedankt dank_je dzięk спасибо благодар дякую teşekkür tack\b""",
    "谢谢 謝謝 感谢 好的 ありがと 감사 고마 شكر धन्यवाद",
)

SECTION = (
    r"sections?|sec\.|chapters?|articles?|clauses?|parts?|appendix|§+|abschnitte?s?|kapitels?"
    r"|artikels?|chapitres?|secci[oó]n(?:es)?|cap[ií]tulos?|art[ií]culos?|se[cç]+[aã]o|sezione"
    r"|capitolo|articolo|hoofdstuk|rozdział\w*|раздел\w*|глав[аыуе]|стать[яиюе]|розділ\w*|bölüm\w*"
)
"""What a numbered part of a document is called, as a piece of a pattern."""

SOURCES = _any_of(
    r"""sources?\b context do[ck]ument files?\b attach passages?\b excerpt snippet chunk knowledge
    references?\b (?:search_)?results?\b articles?\b transcript quellen?\b kontext fuentes?\b
    fontes?\b fonti\b contesto источник контекст документ""",
    "资料 文档 上下文 来源 参考 資料 文書 コンテキスト 문서 자료",
)
"""What a client calls the material that it puts in the system text."""


def names_a_job(instruction: str) -> bool:
    return any(cue.search(instruction) for cue in (REWRITES, CONDENSES, LISTS))


_NO_VERBS = {"most", "main", "overall", "total", "average", "abstract"}
_BEFORE_A_VERB = re.compile(r"(?:^\W*|[.:!?]\s+|\b(?:please|and|then|now|you),?\s+)$", re.I)


def gives_a_job(text: str) -> bool:
    """Whether a job's word stands as an order. English prose has "list" and "main" everywhere."""
    words = [found for cue in (REWRITES, CONDENSES, LISTS) for found in cue.finditer(text)]
    starts = [word.start() for word in words if word[0].lower() not in _NO_VERBS]
    return any(not text.isascii() or _BEFORE_A_VERB.search(text[:start]) for start in starts)
