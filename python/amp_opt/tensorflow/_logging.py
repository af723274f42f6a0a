"""The "amp_opt" logger, whose summary lines show unless the program hides them."""

import logging
import sys


class _Fallback(logging.Handler):
    """Prints to stderr while the program has not set up logging."""

    def emit(self, record: logging.LogRecord) -> None:
        if not logging.root.handlers and logger.handlers == [self]:
            print(self.format(record), file=sys.stderr, flush=True)


logger = logging.getLogger("amp_opt")
logger.addHandler(_Fallback())
if logger.level == logging.NOTSET:
    logger.setLevel(logging.INFO)
