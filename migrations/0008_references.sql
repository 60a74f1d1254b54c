-- The reference checker's local index, and its cache of what outside indexes answered.

create table indexed_works (
    number bigint generated always as identity primary key,
    -- A hash of the id where that is the same everywhere, as in a dump, and otherwise of the id and the record.
    fingerprint uuid not null unique,
    id text not null,
    record json not null,
    -- Hashes of what the work is found by: see scholar::local.
    keys integer[] not null
);
-- Every look-up of a key would read the whole list of pending entries.
create index indexed_works_keys on indexed_works using gin (keys) with (fastupdate = off);

create table index_answers (
    -- A hash of the address that was asked, which holds no key.
    question bytea primary key,
    works json not null,
    fetched_at timestamptz not null default now()
);
create index on index_answers (fetched_at);
