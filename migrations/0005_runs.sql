-- Background runs and their scores. The queue's own tables are in the graphile_worker schema.

create table uploads (
    hash bytea primary key,
    content bytea not null
);

create table runs (
    id uuid primary key default gen_random_uuid(),
    project_id bigint not null references projects,
    release_id bigint not null references releases,
    kind text not null check (kind in ('upload')),
    name text not null,
    origin text, -- null: the narrowest that has every review in the file
    file_name text not null,
    upload bytea not null references uploads,
    status text not null default 'queued' check (status in ('queued', 'running', 'done', 'failed', 'cancelled')),
    attempt integer not null default 1, -- a job of an earlier attempt writes nothing
    progress real not null default 0,
    error text,
    archived boolean not null default false,
    user_id bigint references users,
    created_at timestamptz not null default now(),
    finished_at timestamptz
);
create index on runs (project_id, created_at);
create index on runs (release_id);

-- What a run flagged in each review that it mentions, and how that fared against the run's release.
create table predictions (
    run_id uuid not null references runs,
    review_id uuid not null references reviews,
    flags jsonb not null,
    tally jsonb not null,
    primary key (run_id, review_id)
);

create table scores (
    run_id uuid not null references runs,
    origin text not null,
    headline boolean not null,
    result jsonb not null,
    primary key (run_id, origin)
);
