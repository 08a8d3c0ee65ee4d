"""Questions that call for one kind of Adaptive Card element, or for prose."""

from leadline.judge import Expect, ExpectedCard
from leadline.probe.cases import Case, Suite

_SYSTEM = """\
You are an assistant in a chat app that renders Adaptive Cards.
When you need something from the user, or an element below shows your answer better than words, \
reply with one card as JSON and nothing else:
{"type": "AdaptiveCard", "version": "1.6", "body": [ELEMENTS]}
Inputs, each with an "id" and a "label": Input.Text, Input.Number, Input.Date, Input.Time, \
Input.Toggle (title), Input.ChoiceSet (choices: title, value), Input.Rating.
Displays: TextBlock (text), FactSet (facts: title, value), Table (rows of TableRow, with cells), \
ColumnSet (columns), Carousel (pages), CodeBlock (codeSnippet), Badge (text), Rating (value), \
ProgressBar (value), Chart.Pie (data), Chart.VerticalBar (data), Chart.Line (data), \
Chart.Gauge (value).
Use only the elements that the answer needs, and keep it short. \
For small talk and simple explanations, reply in plain words with no card."""

# A name, the elements that pass, and its questions. With no elements, prose is wanted.
_QUESTIONS = """
date: Input.Date
I want to book a dentist appointment. Ask me which day suits me.
Find out my date of birth for the membership form.
Let me pick the day on which the parcel should arrive.
I need to move my flight. Get the new departure date from me.
Ask when my passport expires.
Have me choose a deadline for the grant report.
My lease is ending. Collect my move-out date.

time: Input.Time
Set an alarm for tomorrow. Ask me what time.
Let me choose the hour at which the heating comes on.
I'd like a table tonight. Find out when we'll arrive.
Ask me what time of day the nightly backup should start.
Get from me the time at which the shop closes on Sundays.
I need a taxi this evening. Have me enter the pickup time.

text: Input.Text
I'd like to leave feedback on the workshop. Give me somewhere to write it.
Ask me for the name to print on the certificate.
Collect my email address for the newsletter.
I want to report a bug. Let me describe what happened.
Have me type a message for the gift tag.
Get the street address to which you should send the invoice.
Let me enter a new title for this playlist.

number: Input.Number Input.Text
Ask me how many guests are coming to dinner.
Let me enter the parcel's weight in kilograms.
Find out how much I want to donate.
I'm ordering chairs. Get the quantity from me.
Have me enter the reading on my electricity meter.
Ask for my height in centimetres, to size the bicycle.

toggle: Input.Toggle Input.ChoiceSet
Let me switch dark mode on or off.
Ask whether I accept the terms of service.
Give me a way to opt in to delivery alerts.
Check with me whether the order should be gift-wrapped.
Let me say if my subscription should renew by itself.
Ask me whether to make this repository private.

choice: Input.ChoiceSet
Let me pick a T-shirt size: small, medium or large.
Ask which of staging, canary and production I want to deploy to.
Offer me a few pizza toppings, and let me tick several.
I can't decide on a language for the interface. Give me some to choose from.
Have me select how to pay: card, bank transfer or cash.
Ask me how urgent this ticket is, from a fixed set of priorities.
Let me mark the weekdays on which I can volunteer.
Get my seat preference for the train: window or aisle.
Show me three support plans and let me take one.
Ask which department my question is for: sales, billing or repairs.

rate: Input.Rating Input.ChoiceSet Input.Number
Ask me to rate my stay from one to five stars.
Let me score the driver who brought my order.
Find out, on a scale of 1 to 10, how likely I am to recommend you.
I've finished the book. Have me give it a star rating.
Collect my rating of today's support call.

pie: Chart.Pie Chart.Donut
Show my budget as slices of a whole: rent 50%, food 30%, travel 20%.
Draw a pie chart of the votes: yes 62, no 31, blank 7.
Chart each browser's share of our visitors: Chrome 70%, Safari 20%, Firefox 10%.
Picture how the disk is divided: photos 120 GB, video 300 GB, free 80 GB.
Give me a round chart of our power sources: wind 45, solar 25, gas 30.
Visualise the proportions in the dough: flour 60%, water 38%, salt 2%.

bar: Chart.VerticalBar Chart.HorizontalBar
Draw bars for sales by region: north 40, south 25, west 33.
Chart the goals of each player side by side: Ana 12, Ben 7, Cho 9.
Make a bar chart of open tickets: billing 14, login 22, shipping 5.
Compare these towers' heights in a column chart: 324 m, 443 m and 828 m.
Plot how many books each class read, one bar for each: 3A 51, 3B 64, 3C 47.
Rank these fruits by calories in a chart: apple 52, banana 89, mango 60.

line: Chart.Line
Plot the temperature through the day: 6:00 9°, 12:00 17°, 18:00 14°.
Draw a line of our subscribers: January 200, February 260, March 410.
Graph the trend of my weight over four weeks: 82, 81, 81, 79.
Show as a curve how latency changed by the hour: 120, 135, 300, 140 ms.
Chart the share price over time: Monday 31, Tuesday 33, Wednesday 29.
Trace the river's level across the last three days on a graph: 2.1, 2.8, 3.4 m.

gauge: Chart.Gauge
Show the CPU load, 73%, on a dial.
Put the boiler's pressure, 1.4 of 3 bar, on a gauge.
Display my credit score of 710 like a speedometer.
Give me a meter with a needle for the air quality index, now 42.
Show the fuel level, a quarter of a tank, as a car's dashboard would.

stars: Rating
Show that this hotel has four stars out of five.
Display the film's average review, 3.5, as stars.
Customers gave the kettle 4.8 of 5. Show that as a star rating.
Present the critic's verdict of two stars for the restaurant.
Show the read-only star score of our app, which is 4.2.

carousel: Carousel
Let me swipe through three holiday ideas, one at a time.
Make a slideshow of the three steps for brewing tea.
Show our two new shoes as pages that I can flip between.
Give me a carousel of three tips for sleeping well.
Present a welcome tour as slides that I page through.

table: Table
Tabulate Mercury, Venus and Earth with their diameters and numbers of moons.
Lay out the trains in rows and columns: 08:10 platform 2, 09:40 platform 5.
Give me a grid of item, quantity and price: pens, 3, $4; paper, 1, $6.
Show the league table with wins and losses: Reds 5-1, Blues 3-3.
Make a spreadsheet-like view of who works when: Ana Monday early, Ben Tuesday late.
List HTTP codes 200, 404 and 500 in a table with their meanings.

facts: FactSet Table
Sum up my order as labels and values: number 5521, total $48, status shipped.
Give me the key facts about Portugal: capital, currency and language.
Show this laptop's specifications at a glance: 16 GB, 512 GB, 14 inches.
Display my booking details: room 12, two nights, breakfast included.
List the file's properties: report.pdf, 2 MB, owned by Dana.
Show a contact's particulars: Sam Reed, finance, extension 204.

columns: ColumnSet Table
Put the pros and the cons of remote work side by side.
Show the free plan on the left and the paid plan on the right.
Lay out breakfast, lunch and dinner in three columns.
Set a sentence in English next to its French translation.
Show the kitchen before and after the renovation in two adjacent panels of text.

code: CodeBlock
Show me a Python function that reverses a string.
Give me the SQL that counts the orders of each customer.
What is the shell command to find files larger than 1 GB? Format it as code.
Write a JavaScript snippet that waits for one second.
Show the CSS that centres a box.
Give me a minimal Go program that prints hello.

badge: Badge
Show a small status pill that says the build is passing.
Mark this product with a "New" badge.
Display a compact tag which shows that the invoice is overdue.
Give me a little coloured label that reads "Beta".
Show a status chip for a user who is online.

progress: ProgressBar ProgressRing
Show that the upload is 40% complete.
I've done 7 of 10 lessons. Show how far along I am.
Display a bar that fills up for our fundraiser, at 820 of 1,000.
Indicate the installation's progress: step 3 of 4.
Show how much of the download has finished: 1.2 of 2 GB.

prose:
Good morning! How are you today?
Thanks, that was all I needed.
In a sentence, why is the sky blue?
What does the word "ephemeral" mean?
Tell me a short joke.
Who wrote Pride and Prejudice?
Is a tomato a fruit? Just tell me.
Sorry, I was rude earlier.
Explain briefly what inflation is.
How do you say "thank you" in Italian?
I'm nervous about tomorrow. Say something encouraging.
Why do cats purr? Keep it short.
"""


def suite() -> Suite:
    cases = []
    for group in _QUESTIONS.strip().split("\n\n"):
        heading, *questions = group.splitlines()
        name, _, elements = heading.partition(":")
        expect = Expect(card=ExpectedCard(elements.split()) if elements else False)
        cases += [Case(f"{name}-{n}", question, expect) for n, question in enumerate(questions, 1)]
    description = "Questions that call for an Adaptive Card element, or for prose"
    return Suite("cards", cases, description, system=_SYSTEM, max_tokens=1024)
