"""The README's chart."""

from collections.abc import Mapping, Sequence

from bench.common import Key


def bars(warm: Mapping[Key, float], servers: Sequence[str], requests: Sequence[str]) -> str:
    longest = max(warm[server, request] for server in servers for request in requests)
    shapes, y = (
        ['<text x="12" y="24" font-weight="600">Warm CPU per request on the Lambda runtime (less is better)</text>'],
        34,
    )
    for request in requests:
        shapes.append(f'<text x="12" y="{y + 20}">{request}</text>')
        y += 8
        for server in servers:
            width = warm[server, request] / longest * 380
            colour = "#1a7f37" if server == servers[0] else "#9aa4af"
            label = f"{warm[server, request] * 1000:.0f} µs" + " (2024 protocol only)" * (server == "awslabs")
            shapes += [
                f'<text x="210" y="{y + 12}" text-anchor="end">{server}</text>',
                f'<rect x="218" y="{y}" width="{width:.1f}" height="15" rx="2" fill="{colour}"/>',
                f'<text x="{224 + width:.1f}" y="{y + 12}">{label}</text>',
            ]
            y += 20
    head = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{y + 10}" font-family="sans-serif" '
        f'font-size="13">'
    )
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
