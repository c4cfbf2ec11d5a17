"""Model-made long chats of short turns: two people, many sessions, and questions about what they said.

A model wrote the templates and a seed fills them in. They have the shape of real chats (small talk, answers
that lean on the turn before, both people on the same subjects) but far less variety of wording.
"""

import random

NAMES = ["Ana", "Bo", "Chidi", "Dara", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi", "Lena"]
PLACES = ["Porto", "Oslo", "Kyoto", "Cusco", "Tallinn", "Accra", "Hanoi", "Quebec", "Split", "Perth"]
RELATIVES = ["sister", "uncle", "neighbour", "cousin", "old teacher", "flatmate", "grandmother", "boss"]
TIMES = ["last week", "on Friday", "two days ago", "in the spring", "yesterday", "a month ago"]

# Subject: (how it comes up, the things, what is asked later).
SUBJECTS = {
    "pet": ("I adopted {x} {t}", "a beagle|two kittens|a parrot|a rabbit", "What animal did {n} adopt?"),
    "class": (
        "I signed up for a class in {x} {t}",
        "pottery|salsa|welding|Korean",
        "What course does {n} take?",
    ),
    "trip": ("I got back from a trip to {x} {t}", "|".join(PLACES), "Where did {n} travel?"),
    "job": ("I started a job at {x} {t}", "a bakery|the library|a bank|a vet's", "Where does {n} work?"),
    "book": ("I finished a book about {x} {t}", "whales|Byzantium|chess|sleep", "What did {n} read about?"),
    "race": ("I ran {x} {t}, my first race", "a marathon|a 10k|a relay", "Which race did {n} run?"),
    "car": ("I bought {x} {t}, the old car died", "a Skoda|a van|a hybrid", "What car did {n} buy?"),
    "garden": ("I planted {x} in the garden {t}", "leeks|dahlias|a fig tree", "What does {n} grow?"),
    "concert": (
        "I went to {x} concert {t}",
        "a jazz|a metal|an organ|a folk",
        "What music did {n} hear live?",
    ),
    "injury": ("I hurt my {x} {t}, a silly injury", "knee|wrist|back|ankle", "What injury did {n} have?"),
    "painting": ("I made a painting of {x} {t}", "a harbour|my street|a fox", "What has {n} painted?"),
    "dinner": ("I cooked {x} for a big dinner {t}", "paella|dumplings|a curry", "What dish did {n} cook?"),
    "move": ("I moved to {x} {t}, what a move", "a houseboat|the suburbs|a loft", "Where does {n} live now?"),
    "charity": ("I volunteered at {x} {t}", "a food bank|a hospice|a shelter", "Where did {n} volunteer?"),
    "band": ("I joined a band {t}, playing {x}", "bass|drums|the cello", "Which instrument does {n} play?"),
    "film": ("I watched a film about {x} {t}", "a heist|volcanoes|a boxer", "What movie did {n} see?"),
}
REASONS = ["I needed a change", "a podcast got me curious", "I lost a bet", "I promised myself at New Year"]
SMALL_TALK = """Hey {o}, good to hear from you!|That sounds great, {o}!|Wow, I'm so happy for you.
|Thanks, {o}!|Ha, I know the feeling.|Work has been busy, but I'm fine.|The weather here is awful today.
|Keep me posted!|I should read more, or travel, or something.|You always find time to live a little.
|Talk soon, {o}.|My family says hello.|I did not sleep much, sorry if I'm slow.
|Music helps me get through the week."""
ECHOES = [
    "A {s}! I keep thinking about a {s} myself.",
    "Good luck with the {s}, {o}.",
    "Tell me about the {s}!",
]


def chat(seed: int) -> dict:
    rng = random.Random(seed)
    people, items, questions = rng.sample(NAMES, 2), [], []

    def say(speaker: str, text: str, **words: str) -> str:
        other = people[people[0] == speaker]
        items.append({"id": f"T{len(items)}", "text": f"{speaker}: {text.format(o=other, **words)}"})
        return items[-1]["id"]

    def chatter(turns: int, first: int) -> None:
        for turn in range(turns):
            say(people[(first + turn) % 2], " ".join(rng.sample(SMALL_TALK.replace("\n", "").split("|"), 2)))

    stories = [(who, subject) for who in (0, 1) for subject in SUBJECTS]
    rng.shuffle(stories)
    for who, subject in stories:
        name, other, (opening, things, question) = people[who], people[1 - who], SUBJECTS[subject]
        chatter(rng.randrange(4, 12, 2), who)
        told = say(name, opening + ".", x=rng.choice(things.split("|")), t=rng.choice(TIMES))
        asked = [(question.format(n=name), told)]
        say(other, rng.choice(["Why now?", f"What made you decide on the {subject}?"]))
        asked.append((f"Why did {name} decide on the {subject}?", say(name, f"Well, {rng.choice(REASONS)}.")))
        say(other, rng.choice(["Did anyone help?", f"Who helped with the {subject}?"]))
        helper = rng.choice(["My {r} did.", "My {r} helped a lot with the {s}."])
        asked.append(
            (f"Who helped {name} with the {subject}?", say(name, helper, r=rng.choice(RELATIVES), s=subject))
        )
        say(other, rng.choice(ECHOES), s=subject)
        for _ in range(rng.randrange(3)):  # other subjects come up in passing
            say(name, rng.choice(ECHOES), s=rng.choice(list(SUBJECTS)))
            say(other, "Maybe. " + rng.choice(ECHOES), s=rng.choice(list(SUBJECTS)))
        questions += [{"question": text, "evidence": [turn]} for text, turn in asked]
    return {"id": f"chat-{seed}", "items": items, "questions": questions}
