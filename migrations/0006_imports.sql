-- Imports that run as jobs. A preview is the whole import, rolled back.

create table imports (
    id uuid primary key default gen_random_uuid(),
    project_id bigint not null references projects,
    user_id bigint not null references users,
    name text not null,
    settings jsonb not null,
    apply boolean not null,
    status text not null default 'queued'
        check (status in ('queued', 'running', 'preview', 'done', 'failed', 'cancelled')),
    attempt integer not null default 1, -- a job of an earlier attempt writes nothing
    papers_read integer not null default 0,
    papers_expected integer,
    result jsonb,
    columns jsonb,
    error text,
    created_at timestamptz not null default now()
);
create index on imports (project_id, created_at);

-- Deleted once their import is applied or cancelled.
create table import_files (
    import_id uuid not null references imports,
    position integer not null,
    name text not null,
    content bytea not null,
    primary key (import_id, position)
);

-- Replies of outside services, kept for a day so that an import can be previewed, applied and resumed.
create table fetched (
    key bytea primary key,
    content json not null,
    pdf bytea,
    fetched_at timestamptz not null default now()
);
