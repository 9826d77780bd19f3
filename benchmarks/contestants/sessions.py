"""The parts of the job `sessions` that every contestant shares."""

TIMEOUT = 30 * 60
ROUTES = {
    "shop": {"items": {"*": "product"}, "cart": {"*": "cart"}},
    "blog": {"*": "article"},
    "help": {"topics": {"*": "help"}},
}


class Router:
    """Names the kind of page that a URL shows, and remembers the paths that it has seen."""

    def __init__(self):
        self.seen = {}

    def page(self, url):
        path = url.partition("?")[0]
        if path not in self.seen:
            node, segments = ROUTES, path.strip("/").split("/")
            while segments and isinstance(node, dict):
                node = node.get(segments.pop(0)) or node.get("*")
            self.seen[path] = node if isinstance(node, str) else "other"
        return self.seen[path]


def describe(clicks):
    """From one visitor's (time, page): the visits, the longest, and carts that follow a product."""
    visits = longest = carts = 0
    start = last = previous = None
    for time, page in sorted(clicks):
        if last is None or time - last > TIMEOUT:
            visits += 1
            start, previous = time, None
        if page == "cart" and previous == "product":
            carts += 1
        longest = max(longest, time - start)
        last, previous = time, page
    return {"visits": visits, "longest": longest, "carts": carts}
