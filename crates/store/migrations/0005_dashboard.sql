-- A browser's sign-in. It ends with the token that opened it.
CREATE TABLE visits (
    visit_hash {text} PRIMARY KEY,
    token_hash {text} NOT NULL,
    good_until BIGINT NOT NULL
);
