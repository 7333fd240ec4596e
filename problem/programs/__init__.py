"""An external program as the oracle. `command` is the way in."""
