"""What happens in a rendered video: who is made up, with what, and when."""

import random
from dataclasses import dataclass

Colour = tuple[int, int, int]

SKINS = [(255, 224, 196), (241, 194, 155), (224, 172, 125), (198, 140, 96), (161, 110, 72), (128, 86, 58)]
HAIRS = [(38, 30, 28), (92, 58, 36), (150, 72, 36), (214, 178, 104), (150, 150, 158)]
IRISES = [(86, 56, 34), (62, 112, 160), (72, 122, 82)]
TOOLS = ["brush", "sponge", "fingers"]
STEP_SECONDS = [4, 4, 5, 5, 6, 7, 8, 9, 10]
PAUSE_SECONDS = [0, 2, 2, 3, 4, 6]
AREA_WORDS = {"face": "face", "cheek": "cheeks", "eyebrow": "eyebrows", "eyelid": "eyelids", "lip": "lips"}


@dataclass(frozen=True)
class Product:
    name: str
    area: str
    colour: Colour
    opacity: float


PRODUCTS = [  # in the order in which people put them on
    Product("foundation", "face", (236, 184, 136), 0.35),
    Product("powder", "face", (255, 244, 232), 0.22),
    Product("gel", "eyebrow", (58, 34, 20), 0.95),
    Product("eyeshadow", "eyelid", (128, 66, 190), 0.85),
    Product("eyeliner", "eyelid", (14, 14, 24), 1.0),
    Product("blush", "cheek", (244, 84, 124), 0.6),
    Product("lipstick", "lip", (204, 16, 44), 0.95),
    Product("gloss", "lip", (255, 128, 60), 0.7),
]


@dataclass(frozen=True)
class Step:
    """Times are whole seconds, as in YouMakeup."""

    start: int
    end: int
    product: Product
    tool: str

    @property
    def caption(self) -> str:
        return f"Apply {self.product.name} on the {AREA_WORDS[self.product.area]} with {self.tool}"


@dataclass(frozen=True)
class Look:
    """A person and their room. `face_width` and `hair_length` are in hundredths of the picture."""

    skin: Colour
    hair: Colour
    iris: Colour
    shirt: Colour
    wall: Colour
    face_width: int
    hair_length: int
    shelf_side: int


@dataclass(frozen=True)
class Routine:
    id: str
    look: Look
    steps: tuple[Step, ...]
    duration: int


def invent_routine(video_id: str) -> Routine:
    """The same id always gives the same routine."""
    chance = random.Random(video_id)

    def colour(low: int, high: int) -> Colour:
        return chance.randint(low, high), chance.randint(low, high), chance.randint(low, high)

    look = Look(
        skin=chance.choice(SKINS),
        hair=chance.choice(HAIRS),
        iris=chance.choice(IRISES),
        shirt=colour(40, 170),
        wall=colour(185, 240),
        face_width=chance.randint(42, 48),
        hair_length=chance.randint(58, 92),
        shelf_side=chance.choice([-1, 1]),
    )
    steps = []
    start = chance.randint(1, 6)
    for product in sorted(chance.sample(PRODUCTS, chance.randint(3, 6)), key=PRODUCTS.index):
        steps.append(Step(start, start + chance.choice(STEP_SECONDS), product, chance.choice(TOOLS)))
        start = steps[-1].end + chance.choice(PAUSE_SECONDS)
    return Routine(video_id, look, tuple(steps), steps[-1].end + chance.randint(1, 4))
