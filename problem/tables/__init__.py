"""Users' tables. `reading` reads the inputs, by way of `sheets`, `rows` and `cells`."""
