"""Ways to spoil bytes and JSON values."""

ODD_TEXTS = ["", " ", "x", "é日本\U0001f600", "a\nb", "\0", "[bold]", "../..", "{a}", "%s", "9" * 400, "/"]
ODD_VALUES = [None, True, 0, 1, -1, 7, 2**31, 2**63, 10**30, 0.5, -1e18, 1e308, [], {}, [[]], {"a": None}, *ODD_TEXTS]


def damaged(random, data, pieces=(b"\0", b"\n", b"\r", b'"', b"\\", b"\xff", b"[" * 3000)):
    """With a few cuts, flipped bits, repeats, splices, or insertions of `pieces`."""
    for _ in range(random.choice([1, 1, 2, 5])):
        # As shares, so that a seed does the same to data whose length varies a little.
        start, elsewhere = (round(random.random() * len(data)) for _ in range(2))
        end = start + random.choice([1, 1, 4, 30, 300])
        data = random.choice(
            [
                data[:start],
                data[:start] + data[end:],
                data[:start] + bytes(byte ^ 1 << random.randrange(8) for byte in data[start:][:1]) + data[start + 1 :],
                data[:end] + data[start:],
                data[:start] + data[elsewhere:][: end - start] + data[end:],
                data[:start] + random.choice(pieces) + data[start:],
            ]
        )
    return data


def altered(random, value):
    """A copy of a JSON value with one part left out or replaced, most often by an odd one of its own type."""
    if isinstance(value, dict | list) and value and random.random() < 0.95:
        copy = value.copy()
        place = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if random.random() < 0.15:
            del copy[place]
        else:
            copy[place] = altered(random, value[place])
        return copy
    alike = [odd for odd in ODD_VALUES if type(odd) is type(value) and odd != value]
    return random.choice(alike if alike and random.random() < 0.8 else ODD_VALUES)
