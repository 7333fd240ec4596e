"""Users' tables. `reading` is the way in, by way of `sheets`, `rows` and `cells`."""
