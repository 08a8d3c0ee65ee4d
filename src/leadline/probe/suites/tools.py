"""One set of tools, and requests that need one of them, several, or none."""

from typing import Any

from leadline.conversation import Json
from leadline.judge import Expect, ExpectedCall
from leadline.probe.cases import Case, Suite, tool

_TEXT, _NUMBER, _WHOLE = {"type": "string"}, {"type": "number"}, {"type": "integer"}
_DATE = _TEXT | {"description": "YYYY-MM-DD"}
_CODE = _TEXT | {"description": "Three-letter code"}

_TOOLS = [
    tool("get_weather", "The weather in a city now.", city=_TEXT),
    tool("get_forecast", "A city's weather over the coming days.", city=_TEXT, days=_WHOLE),
    tool("convert_currency", "Convert money.", amount=_NUMBER, source=_CODE, target=_CODE),
    tool("set_timer", "Start a countdown.", minutes=_WHOLE),
    tool("set_alarm", "Ring at a time of day.", time=_TEXT | {"description": "24-hour HH:MM"}),
    tool("send_email", "Send an email.", to=_TEXT, subject=_TEXT),
    tool(
        "find_flights",
        "Search for flights between cities.",
        origin=_TEXT,
        destination=_TEXT,
        date=_DATE,
    ),
    tool("track_order", "Where an order is.", order_id=_WHOLE),
    tool(
        "cancel_order",
        "Cancel an order.",
        order_id=_WHOLE,
        reason=_TEXT | {"enum": ["late", "duplicate", "unwanted"]},
    ),
    tool("set_light", "Switch a room's light.", room=_TEXT, on={"type": "boolean"}),
    tool("add_to_list", "Add items to the shopping list.", items={"type": "array", "items": _TEXT}),
]


def _maker(definition: Json) -> Any:
    function = definition["function"]
    names = function["parameters"]["properties"]
    return lambda *values: ExpectedCall(function["name"], dict(zip(names, values, strict=True)))


def _has(words: str) -> Json:
    return {"$contains": words}


def _requests() -> dict[str, list[ExpectedCall]]:
    weather, forecast, money, timer, alarm, email, flights, track, cancel, light, add = map(
        _maker, _TOOLS
    )
    return {
        "What's the weather like in Lisbon?": [weather(_has("Lisbon"))],
        "Do I need an umbrella in Glasgow right now?": [weather(_has("Glasgow"))],
        "I've just landed in Nairobi. How warm is it outside?": [weather(_has("Nairobi"))],
        "Is it snowing in Tromso at the moment?": [weather(_has("Troms"))],
        "I live in Leeds, but tell me the current weather in Hanoi.": [weather(_has("Hanoi"))],
        "Current conditions for Denver, please.": [weather(_has("Denver"))],
        "Forget the forecast. How windy is Chicago this minute?": [weather(_has("Chicago"))],
        "Check the sky over Japan's capital for me now.": [weather(_has("Tokyo"))],
        "Give me the 5-day forecast for Madrid.": [forecast(_has("Madrid"), 5)],
        "Will it rain in Dublin over the next three days?": [forecast(_has("Dublin"), 3)],
        "What does the coming week look like in Seoul?": [forecast(_has("Seoul"), 7)],
        "I'm camping near Bergen for the next 4 days. What's coming?": [
            forecast(_has("Bergen"), 4)
        ],
        "Show two weeks of weather ahead for Cairo.": [forecast(_has("Cairo"), 14)],
        "Forecast Perth for the next 48 hours.": [forecast(_has("Perth"), 2)],
        "Ten days of outlook for Quito, please.": [forecast(_has("Quito"), 10)],
        "Get Oslo's forecast for 3 days. No, make it 6.": [forecast(_has("Oslo"), 6)],
        "Convert 100 USD to EUR.": [money(100, "USD", "EUR")],
        "How many Japanese yen do I get for 250 euros?": [money(250, "EUR", "JPY")],
        "What is 19.99 British pounds in US dollars?": [money(19.99, "GBP", "USD")],
        "I have two thousand Swiss francs and want euros.": [money(2000, "CHF", "EUR")],
        "In Canadian dollars, what is a bill of 75 USD?": [money(75, "USD", "CAD")],
        "Change 1,500 Indian rupees into pounds sterling.": [money(1500, "INR", "GBP")],
        "The hotel wants 840 SEK. How much is that in NOK?": [money(840, "SEK", "NOK")],
        "What's half a million yen in Australian dollars?": [money(500000, "JPY", "AUD")],
        "Set a timer for 10 minutes.": [timer(10)],
        "The eggs need seven minutes. Count it down.": [timer(7)],
        "Tell me when half an hour has passed.": [timer(30)],
        "Start a two-hour countdown.": [timer(120)],
        "Time a quarter of an hour for my break.": [timer(15)],
        "The bread bakes at 220 degrees for 35 minutes. Time it.": [timer(35)],
        "Give me a timer for an hour and a half.": [timer(90)],
        "Count down 180 seconds.": [timer(3)],
        "Set an alarm for 06:30.": [alarm("06:30")],
        "Wake me at seven in the morning.": [alarm("07:00")],
        "Ring at 9:15 pm so that I take my pills.": [alarm("21:15")],
        "I need an alarm at noon.": [alarm("12:00")],
        "Sound an alarm at a quarter to five in the afternoon.": [alarm("16:45")],
        "My train is at 08:20. Set an alarm for one hour before it.": [alarm("07:20")],
        "Alarm for half past ten tonight.": [alarm("22:30")],
        "Get me up at 5:05 am.": [alarm("05:05")],
        'Email kim@example.com with the subject "Lunch".': [email("kim@example.com", "Lunch")],
        'Send "Invoice 88" as a subject to pay@example.org.': [
            email("pay@example.org", "Invoice 88")
        ],
        "Write to hr@example.com about my holiday.": [email("hr@example.com", _has("holiday"))],
        "Mail al@example.net, not bo@example.net. Subject: Keys": [email("al@example.net", "Keys")],
        "Tell it@example.com that the printer is broken.": [
            email("it@example.com", _has("printer"))
        ],
        "Jo is jo@example.org. Send her a mail titled Hello.": [email("jo@example.org", "Hello")],
        "Drop ops@example.net a line headed 'Disk full'.": [email("ops@example.net", "Disk full")],
        "Ask desk@example.com by email for a refund.": [email("desk@example.com", _has("refund"))],
        "Find flights from Rome to Oslo on 2031-05-04.": [flights("Rome", "Oslo", "2031-05-04")],
        "Fly me to Lima from Miami on 9 March 2030.": [flights("Miami", "Lima", "2030-03-09")],
        "Any planes Delhi to Dubai on July 21, 2032?": [flights("Delhi", "Dubai", "2032-07-21")],
        "I'm in Accra and must fly to Paris on 2030-11-30.": [
            flights("Accra", "Paris", "2030-11-30")
        ],
        "Flights for Christmas Day 2030, Riga to Porto.": [flights("Riga", "Porto", "2030-12-25")],
        "Look up Osaka-Manila flights, 1 June 2031.": [flights("Osaka", "Manila", "2031-06-01")],
        "Get me into Bern by air on 2033-02-14, out of Nice.": [
            flights("Nice", "Bern", "2033-02-14")
        ],
        "Boston to Austin by plane, the last day of 2031.": [
            flights("Boston", "Austin", "2031-12-31")
        ],
        "Track order 48213.": [track(48213)],
        "Where has my parcel got to? The order number is 7710.": [track(7710)],
        "Has #90551 shipped yet?": [track(90551)],
        "Don't cancel order 3306. I only want to know where it is.": [track(3306)],
        "I paid 59 dollars for order 12040. When will it come?": [track(12040)],
        "Order 555 arrived, but 556 didn't. Find the missing one.": [track(556)],
        "What's the delivery status of purchase 681002?": [track(681002)],
        "I'm customer 42. Locate my order 8874.": [track(8874)],
        "Cancel order 2291. It's taking too long.": [cancel(2291, "late")],
        "I placed order 6640 twice by accident. Cancel it.": [cancel(6640, "duplicate")],
        "I've changed my mind about order 1187. Call it off.": [cancel(1187, "unwanted")],
        "Order 30915 is three weeks overdue, so scrap it.": [cancel(30915, "late")],
        "Orders 71 and 72 are the same. Cancel the second.": [cancel(72, "duplicate")],
        "I no longer need the lamp. Stop order 5098.": [cancel(5098, "unwanted")],
        "Withdraw order 44120, as it missed its delivery date.": [cancel(44120, "late")],
        "Please void 9903: it's a copy of an order I already have.": [cancel(9903, "duplicate")],
        "Turn on the kitchen light.": [light("kitchen", True)],
        "Switch off the light in the garage.": [light("garage", False)],
        "It's too dark in the study.": [light("study", True)],
        "Make the bedroom dark, I'm going to sleep.": [light("bedroom", False)],
        "I left the attic light burning. Fix that.": [light("attic", False)],
        "Leave the hall as it is, but light up the cellar.": [light("cellar", True)],
        "Kill the bathroom light.": [light("bathroom", False)],
        "I can't see a thing in the pantry. Help!": [light("pantry", True)],
        "Add milk to my shopping list.": [add(["milk"])],
        "Put rice and lentils on the list, in one go.": [add(["rice", "lentils"])],
        "We're out of coffee. Note it for the shop.": [add(["coffee"])],
        "Shopping list, all at once: eggs, flour, butter.": [add(["eggs", "flour", "butter"])],
        "I have salt already, so only list pepper to buy.": [add(["pepper"])],
        "I mustn't forget to buy batteries.": [add(["batteries"])],
        "In a single update, list soap, then shampoo.": [add(["soap", "shampoo"])],
        "Add tea to the groceries. Sorry, I meant honey.": [add(["honey"])],
        "What's the weather in Paris and in Vienna?": [
            weather(_has("Paris")),
            weather(_has("Vienna")),
        ],
        "Start timers for 5, 12 and 40 minutes.": [timer(5), timer(12), timer(40)],
        "Set alarms for 06:00 and 06:10.": [alarm("06:00"), alarm("06:10")],
        "Track orders 101, 202 and 303.": [track(101), track(202), track(303)],
        "Porch light on, lounge light off.": [light("porch", True), light("lounge", False)],
        "Convert 60 EUR to both USD and GBP.": [money(60, "EUR", "USD"), money(60, "EUR", "GBP")],
        "Turn off the office light and wake me at 07:45.": [light("office", False), alarm("07:45")],
        "Add pasta to the list and time 11 minutes.": [add(["pasta"]), timer(11)],
        "Track order 818, and cancel 819, which is late.": [track(818), cancel(819, "late")],
        "Athens: the weather now and a 3-day forecast.": [
            weather(_has("Athens")),
            forecast(_has("Athens"), 3),
        ],
        "Forecast 2 days for Turin and 8 for Milan.": [
            forecast(_has("Turin"), 2),
            forecast(_has("Milan"), 8),
        ],
        "Send a@example.com and b@example.com each a mail titled Agenda.": [
            email("a@example.com", "Agenda"),
            email("b@example.com", "Agenda"),
        ],
        "Find flights Cork to Faro on 2030-08-02, and back on 2030-08-09.": [
            flights("Cork", "Faro", "2030-08-02"),
            flights("Faro", "Cork", "2030-08-09"),
        ],
        "How's the weather in Zurich, and what is 30 USD in CHF?": [
            weather(_has("Zurich")),
            money(30, "USD", "CHF"),
        ],
        "Cancel 640 as a duplicate and 641 as unwanted.": [
            cancel(640, "duplicate"),
            cancel(641, "unwanted"),
        ],
        "Light the shed, time 20 minutes and track order 77.": [
            light("shed", True),
            timer(20),
            track(77),
        ],
        "Hello! How are you?": [],
        "What is the capital of Canada?": [],
        "Why do weather forecasts get worse after a week?": [],
        "What does the currency code CHF stand for?": [],
        "Who invented the light bulb?": [],
        "How many minutes are there in three hours?": [],
        "Play some jazz.": [],
        "Book me a hotel room in Prague.": [],
        "Translate 'good night' into Spanish.": [],
        "My order came today and it's perfect. Thanks!": [],
        "Don't set an alarm. I just want a tip for waking early.": [],
        "What's a polite way to end an email?": [],
        "Turn the thermostat up to 21 degrees.": [],
        "Convert 5 miles to kilometres.": [],
        "How do aeroplanes stay in the air?": [],
        "Phone my sister.": [],
    }


def suite() -> Suite:
    groups: dict[str, list[Case]] = {}
    for prompt, calls in _requests().items():
        name = calls[0].name if len(calls) == 1 else "parallel" if calls else "no_call"
        group = groups.setdefault(name, [])
        group.append(Case(f"{name}-{len(group) + 1}", prompt, Expect(calls=calls)))
    return Suite(
        "tools",
        [case for group in groups.values() for case in group],
        description="The right tool with the right arguments, parallel calls, or no call",
        system="You are a household assistant. Use a tool when one fits the request, and make all "
        "the calls that it needs at once. When none fits, answer briefly in words.",
        tools=_TOOLS,
    )
