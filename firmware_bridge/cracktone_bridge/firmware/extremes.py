"""Finding a hit's highest and lowest code, which bytecode would be too slow for.

This file is copied to the board as source. The board compiles it to machine code for its own processor.
"""

import micropython

TYPE_CHECKING = False
if TYPE_CHECKING:

    def ptr16(buffer: object) -> memoryview: ...


@micropython.viper
def widen_to_hold(extremes: object, codes: object, count: int):  # type: ignore[no-untyped-def]  # viper has no None
    """Move `extremes`, a highest and a lowest 16-bit code, apart until they hold `count` 16-bit `codes`."""
    found, samples = ptr16(extremes), ptr16(codes)
    highest, lowest = found[0], found[1]
    for index in range(count):
        code = samples[index]
        if code > highest:
            highest = code
        if code < lowest:
            lowest = code
    found[0], found[1] = highest, lowest
