"""Texts in many scripts, and random ones. The bound's table was measured on none of them."""

import base64
import string
from functools import cache
from random import Random

SENTENCES = {
    "Latin": "Vesi on syvää sataman suulla. Nước ở cửa cảng rất sâu. Głębokość wynosi pięć metrów.",
    "Greek": "Το νερό στο λιμάνι είναι βαθύ, και το πλοίο φεύγει αύριο το πρωί.",
    "Cyrillic": "Вода в гавани глубокая, и корабль уйдёт завтра утром. Човен відпливає.",
    "Armenian": "Նավահանգստում ջուրը խորն է, և նավը վաղն առավոտյան կմեկնի։",
    "Georgian": "ნავსადგურში წყალი ღრმაა და გემი ხვალ დილით გავა.",
    "Hebrew": "המים בנמל עמוקים, והספינה תפליג מחר בבוקר.",
    "Arabic": "الماء في الميناء عميق، وستبحر السفينة صباح الغد.",
    "Ethiopic": "በወደቡ ውስጥ ያለው ውሃ ጥልቅ ነው። መርከቡ ነገ ጠዋት ይሄዳል።",
    "Devanagari": "बंदरगाह में पानी गहरा है, और जहाज़ कल सुबह निकलेगा।",
    "Bengali": "বন্দরের জল গভীর, আর জাহাজটি কাল সকালে ছাড়বে।",
    "Tamil": "துறைமுகத்தில் நீர் ஆழமாக உள்ளது, கப்பல் நாளை காலை புறப்படும்.",
    "Thai": "น้ำในท่าเรือลึกมาก และเรือจะออกพรุ่งนี้เช้า",
    "Khmer": "ទឹកនៅកំពង់ផែជ្រៅណាស់ ហើយកប៉ាល់នឹងចេញនៅព្រឹកស្អែក។",
    "Burmese": "ဆိပ်ကမ်းမှာ ရေနက်တယ်။ သင်္ဘောက မနက်ဖြန် ထွက်မယ်။",
    "Han": "港口的水很深，船明天早上出发。漁船皆已歸港。",
    "Kana": "港の水は深く、フェリーはあしたの朝に出ます。",
    "Hangul": "항구의 물은 깊고, 배는 내일 아침에 떠납니다.",
    "Emoji": "⚓️ 👩🏽‍✈️ 🇫🇮🧭🪸 1️⃣ 🏴‍☠️",
}
_ALPHABETS = [
    string.ascii_lowercase,
    string.ascii_uppercase + " ",
    string.hexdigits,
    string.punctuation,
    string.printable,
    " \t\r\n",
    "ACGT",
    "".join(map(chr, range(0x3000))),
    *SENTENCES.values(),
]


@cache
def texts():
    """Whole sentences, each stretch of a few characters, and random strings of many lengths."""
    rng = Random(0)
    found = [*SENTENCES.values(), base64.b64encode(rng.randbytes(3000)).decode()]
    for text in SENTENCES.values():
        found += [text[at : at + size] for size in (1, 3, 8) for at in range(len(text))]
    for alphabet in _ALPHABETS:
        sizes = [1, 2, 3, 5, 8, 20, 60] * 8 + [2000]
        found += ["".join(rng.choices(alphabet, k=size)) for size in sizes]
    return found
