"""The demo's pictures: a face, its make-up, the tools and the products. Lengths are hundredths of a picture."""

import math
from functools import cache

from PIL import Image, ImageDraw, ImageFilter

from eventcap.demo.routines import Colour, Look, Product

PORTRAIT_PIXELS = 600  # enough for a close-up
SPRITE_PIXELS = 300
SIDES = (-1, 1)
WHITE = (252, 252, 250)
BLACK = (24, 22, 28)
GOLD = (226, 180, 60)
STEEL = (190, 196, 206)


class Canvas:
    """A square picture that takes shapes by centre and size."""

    def __init__(self, pixels: int, background: tuple[int, ...] = (0, 0, 0, 0)) -> None:
        self.image = Image.new("RGBA", (pixels, pixels), background)
        self._draw = ImageDraw.Draw(self.image)
        self._unit = pixels / 100

    def _bounds(self, x: float, y: float, width: float, height: float) -> list[float]:
        return [self._unit * edge for edge in (x - width / 2, y - height / 2, x + width / 2, y + height / 2)]

    def oval(self, x: float, y: float, width: float, height: float, colour: tuple[int, ...]) -> None:
        self._draw.ellipse(self._bounds(x, y, width, height), colour)

    def box(self, x: float, y: float, width: float, height: float, colour: Colour, radius: float = 0) -> None:
        self._draw.rounded_rectangle(self._bounds(x, y, width, height), radius * self._unit, colour)

    def arch(self, x: float, y: float, width: float, height: float, colour: Colour, thickness: float) -> None:
        self._draw.arc(self._bounds(x, y, width, height), 195, 345, colour, round(thickness * self._unit))

    def line(self, points: list[tuple[float, float]], colour: Colour, thickness: float) -> None:
        scaled = [(x * self._unit, y * self._unit) for x, y in points]
        self._draw.line(scaled, colour, round(thickness * self._unit), joint="curve")


def shade(colour: Colour, factor: float) -> Colour:
    red, green, blue = (min(255, round(channel * factor)) for channel in colour)
    return red, green, blue


def draw_portrait(look: Look) -> Image.Image:
    canvas = Canvas(PORTRAIT_PIXELS, look.wall)
    shelf = 50 + 41 * look.shelf_side
    canvas.box(shelf, 38, 22, 2, shade(look.wall, 0.6))
    canvas.oval(shelf, 25, 10, 14, shade(look.iris, 1.3))
    canvas.box(shelf, 33, 7, 8, shade(look.shirt, 1.3), 1)
    canvas.box(50, (10 + look.hair_length) / 2, look.face_width + 13, look.hair_length - 10, look.hair, 23)
    canvas.oval(50, 106, 80, 44, look.shirt)
    canvas.box(50, 79, 18, 22, shade(look.skin, 0.88), 8)
    canvas.oval(50, 48, look.face_width, 60, look.skin)
    for side in SIDES:
        canvas.oval(50 + 11 * side, 21.5, 26, 15, look.hair)
        eye = 50 + 10 * side
        canvas.arch(eye, 38.5, 13, 7, shade(look.skin, 0.62), 0.9)
        canvas.oval(eye, 45, 10, 5, WHITE)
        canvas.oval(eye, 45, 4.6, 4.6, look.iris)
        canvas.oval(eye, 45, 2.1, 2.1, BLACK)
        canvas.oval(eye + 0.9, 44.1, 1, 1, WHITE)
    canvas.line([(49, 48), (47, 56), (50, 57.5), (53, 56)], shade(look.skin, 0.76), 0.7)
    _draw_lips(canvas, shade((look.skin[0], *shade(look.skin, 0.76)[1:]), 0.88))
    return canvas.image.convert("RGB").filter(ImageFilter.BoxBlur(1))  # Pillow draws jagged edges


def _draw_lips(canvas: Canvas, colour: Colour) -> None:
    canvas.oval(50, 66.6, 15, 6, colour)
    for side in SIDES:
        canvas.oval(50 + 3.4 * side, 64.8, 9, 4, colour)
    canvas.line([(42, 65.5), (46, 66.2), (54, 66.2), (58, 65.5)], shade(colour, 0.55), 0.6)


def apply_make_up(portrait: Image.Image, look: Look, product: Product) -> Image.Image:
    """Return the portrait with one more product on it."""
    colour = shade(look.skin, 1.12) if product.area == "face" else product.colour  # chosen to suit the skin
    bare = (*colour, 0)
    layer = Canvas(PORTRAIT_PIXELS, bare)
    if product.area == "face":
        layer.oval(50, 52, look.face_width - 4, 48, colour)
    elif product.area == "lip":
        _draw_lips(layer, colour)
    for side in SIDES:
        eye = 50 + 10 * side
        if product.area == "face":
            layer.oval(eye, 45, 11, 6, bare)
        elif product.name == "gel":
            layer.arch(eye, 38.2, 14, 7.5, colour, 2)
        elif product.name == "eyeshadow":
            layer.arch(eye, 44.8, 13.5, 11, colour, 3.2)
        elif product.name == "eyeliner":
            layer.arch(eye, 45.2, 11.5, 7, colour, 1.2)
            layer.line([(eye + 4.5 * side, 44.2), (eye + 8 * side, 42)], colour, 1)
        elif product.name == "blush":
            layer.oval(50 + 13 * side, 56, 11, 9, colour)
    softness = 8 if product.area in ("face", "cheek") else 1
    coverage = layer.image.getchannel("A").filter(ImageFilter.BoxBlur(softness))
    return Image.composite(layer.image.convert("RGB"), portrait, coverage.point(lambda a: a * product.opacity))


@cache
def draw_tool(name: str, skin: Colour, pixels: int) -> Image.Image:
    """A tool whose tip is at the top, in the middle."""
    canvas = Canvas(SPRITE_PIXELS)
    if name == "brush":
        for hair in range(-14, 15):
            tip = 50 + 46 * math.sin(hair / 24), 48 - 46 * math.cos(hair / 24)
            canvas.line([(50 + hair / 2, 48), tip], (250, 226, 170) if hair % 2 else (70, 40, 24), 2.4)
        canvas.box(50, 78, 13, 44, (20, 70, 200), 6)
        canvas.box(50, 52, 18, 16, STEEL, 2)
    elif name == "sponge":
        canvas.oval(50, 36, 60, 70, (30, 200, 130))
        for pore in range(70):  # a sunflower spiral fills the oval evenly
            reach, angle = math.sqrt(pore / 70), pore * 2.4
            canvas.oval(50 + 26 * reach * math.cos(angle), 36 + 31 * reach * math.sin(angle), 3.6, 3.6, (8, 96, 64))
    else:
        for x, top in [(28, 12), (43, 2), (58, 6), (73, 20), (13, 46)]:
            canvas.box(x, top + 26, 15, 52, shade(skin, 0.55), 7)
            canvas.box(x, top + 26, 12, 49, skin, 6)
            canvas.oval(x, top + 9, 8, 11, (200, 20, 60))
        canvas.box(48, 76, 64, 46, skin, 20)
    return canvas.image.resize((pixels, pixels), Image.Resampling.LANCZOS)


@cache
def draw_package(product: Product, pixels: int) -> Image.Image:
    """The product as it is sold, on a white card."""
    canvas = Canvas(SPRITE_PIXELS)
    colour = product.colour
    canvas.box(50, 50, 100, 100, WHITE, 12)
    match product.name:
        case "foundation":  # a pump bottle
            canvas.box(50, 65, 46, 56, shade(colour, 0.85), 9)
            canvas.box(50, 66, 30, 22, WHITE)
            canvas.box(50, 27, 16, 22, BLACK)
            canvas.box(42, 13, 36, 9, BLACK, 3)
        case "powder":  # a round compact
            for ring, size in enumerate(range(86, 0, -14)):
                canvas.oval(50, 50, size, size, colour if ring % 2 else (20, 130, 160))
        case "gel":  # a spiral wand
            canvas.line([(14, 88), (84, 14)], GOLD, 7)
            for turn in range(7):
                x, y = 44 + 6 * turn, 56 - 6.3 * turn
                canvas.line([(x - 12, y - 11), (x + 12, y + 11)], colour, 4)
        case "eyeshadow":  # a palette
            canvas.box(50, 50, 88, 88, BLACK, 5)
            for pan in range(9):
                tint = (colour[0] + 15 * pan, colour[1] + 55 * (pan * 2 % 4), colour[2] - 45 * (pan % 4))
                canvas.box(23 + 27 * (pan % 3), 23 + 27 * (pan // 3), 22, 22, tint, 2)
        case "eyeliner":  # three pencils
            for x in (24, 50, 76):
                canvas.box(x, 62, 15, 62, colour)
                for row in range(8):
                    canvas.box(x, 10 + 3 * row, 1 + 2 * row, 3.2, colour if row < 3 else GOLD)
        case "blush":  # a pan pressed as a flower
            for petal in range(6):
                angle = petal * math.pi / 3
                canvas.oval(50 + 27 * math.cos(angle), 50 + 27 * math.sin(angle), 30, 30, colour)
            canvas.oval(50, 50, 26, 26, GOLD)
        case "lipstick":
            canvas.box(50, 30, 26, 48, colour, 12)
            canvas.box(50, 53, 32, 18, GOLD)
            canvas.box(50, 77, 40, 32, BLACK, 3)
        case "gloss":  # a striped pot
            canvas.box(50, 58, 80, 64, colour, 10)
            for x in range(22, 80, 14):
                canvas.box(x, 60, 6, 50, (255, 232, 90))
            canvas.box(50, 20, 86, 18, STEEL, 4)
    return canvas.image.resize((pixels, pixels), Image.Resampling.LANCZOS)
