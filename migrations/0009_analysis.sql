-- Embeddings by model and text. They belong to no project, and can be deleted at any time.
create table embeddings (
    model text not null,   -- with its revision
    hash bytea not null,   -- SHA-256 of the text
    vector bytea not null, -- little-endian 32-bit floats
    primary key (model, hash)
);
-- Floats do not compress.
alter table embeddings alter vector set storage external;
