-- The latest changes, for subscribers in other processes.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY,
    body TEXT NOT NULL
);
