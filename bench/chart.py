"""Draws the benchmark's times as an SVG bar chart."""

from html import escape

WIDTH, LEFT, LONGEST_BAR, ROW = 640, 90, 440, 18


def draw(title: str, seconds: dict[str, dict[str, float]]) -> str:
    """`seconds` is by input, and then by program. bqhaul's bars stand out."""
    slowest = max(value for times in seconds.values() for value in times.values())
    shapes, y = [f'<text x="12" y="22" font-weight="bold">{escape(title)}</text>'], 30
    for name, times in seconds.items():
        y += ROW
        shapes.append(f'<text x="12" y="{y}" font-weight="bold">{escape(name)}</text>')
        for program, value in times.items():
            y += ROW
            length = value / slowest * LONGEST_BAR
            colour = "#1a66c2" if program == "bqhaul" else "#aab2bc"
            shapes += [
                f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{escape(program)}</text>',
                f'<rect x="{LEFT}" y="{y - 11}" width="{length:.0f}" height="13" fill="{colour}"/>',
                f'<text x="{LEFT + length + 6:.0f}" y="{y}">{value:.2f} s</text>',
            ]
        y += 6
    size = f'width="{WIDTH}" height="{y + 8}"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="12" fill="#222">'
    return "\n".join([head, f'<rect {size} fill="white"/>', *shapes, "</svg>\n"])
