import sys

# Keras 3.16 needs Python 3.11.
collect_ignore = ["keras"] if sys.version_info < (3, 11) else []
