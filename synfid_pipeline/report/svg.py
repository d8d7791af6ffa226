"""A chart as SVG that can stand inside a page: its text is text, and its colours follow the page's theme."""

import io
import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from .charts import Chart
from .drawing import draw, styled
from .sheet import COLOURS, FONT_SIZE
from .wording import blanked

_NAMESPACE = "http://www.w3.org/2000/svg"
_LINK = "{http://www.w3.org/1999/xlink}href"
_VARIABLES = {colour: f"var(--{name},{colour})" for name, colour in COLOURS.items()}
_FONTS = "system-ui,'Segoe UI',Helvetica,Arial,sans-serif"


def svg_of(chart: Chart) -> str:
    """One `<svg>` element. It holds no id, so a page can have any number of them."""
    file = io.BytesIO()
    with styled():
        sheet = draw(chart)
        sheet.figure.savefig(file, format="svg", facecolor="none", metadata={"Date": None})
    width, height = f"{sheet.width:g}", f"{sheet.height:g}"
    root = Element("svg", xmlns=_NAMESPACE, width=width, height=height, viewBox=f"0 0 {width} {height}", role="img")
    root.set("class", "plot")
    root.set("aria-label", blanked(chart.title))
    root.set("style", f"background:{_VARIABLES[COLOURS['paper']]};font:{FONT_SIZE}px {_FONTS};stroke-linejoin:round")
    root.extend(_marks(ElementTree.fromstring(file.getvalue())))
    return ElementTree.tostring(root, encoding="unicode", short_empty_elements=False)


def _marks(drawn: Element) -> Iterator[Element]:
    """Matplotlib's paths and texts in their order, without its groups, and with each marker's shape put in its place.

    Clipping goes with the groups: every axis spans its values, so there is nothing to clip.
    """
    shapes = {f"#{path.get('id')}": path for path in drawn.iter(f"{{{_NAMESPACE}}}path") if path.get("id")}
    for element in drawn.iter():
        tag, style = element.tag.rpartition("}")[2], _themed(element.get("style", ""))
        if tag == "path" and element.get("d") and not element.get("id"):
            yield Element("path", d=_rounded(element.attrib["d"]), style=style)
        elif tag == "use":
            outline = _rounded(shapes[element.attrib[_LINK]].attrib["d"])
            shift = _rounded(f"translate({element.get('x')} {element.get('y')})")
            yield Element("path", d=outline, transform=shift, style=style)
        elif tag == "text":
            text = Element("text", x=_rounded(element.attrib["x"]), y=_rounded(element.attrib["y"]), style=style)
            text.text = element.text
            yield text


def _themed(style: str) -> str:
    """An SVG style with the page's variables for its colours, and without the font, which the whole plot shares."""
    declarations = [part for part in style.replace(": ", ":").split("; ") if not part.startswith("font")]
    return re.sub(r"#[0-9a-f]{6}", lambda colour: _VARIABLES.get(colour[0], colour[0]), ";".join(declarations))


def _rounded(coordinates: str) -> str:
    """An SVG path's coordinates, cut to a tenth of a pixel, which halves the file."""
    # Runs of white space become one, and each number keeps its first decimal.
    return re.sub(r"(\.\d)\d+", r"\1", " ".join(coordinates.split()))
