-- People, projects and how people prove who they are. Only hashes of secrets are stored.

create function refuse_change() returns trigger language plpgsql as $$
begin
    raise exception '% on % is not allowed: these records are permanent', tg_op, tg_table_name
        using errcode = 'restrict_violation';
end $$;

create table users (
    id bigint generated always as identity primary key,
    email text not null constraint users_email_taken unique,
    name text not null,
    password_hash text,
    site_admin boolean not null default false,
    active boolean not null default true,
    created_at timestamptz not null default now()
);

create table projects (
    id bigint generated always as identity primary key,
    slug text not null constraint projects_slug_taken unique,
    name text not null,
    demo boolean not null default false,
    annotators_per_bundle smallint not null default 2
        constraint annotators_per_bundle_range check (annotators_per_bundle between 1 and 5),
    weekly_quota integer constraint weekly_quota_range check (weekly_quota between 1 and 1000),
    days_to_label integer constraint days_to_label_range check (days_to_label between 1 and 365),
    require_practice boolean not null default false,
    consent_text text not null default '',
    created_at timestamptz not null default now()
);

-- A row outlives its roles, so that a former member's labels keep their pseudonym.
create table memberships (
    project_id bigint not null references projects,
    user_id bigint not null references users,
    roles text[] not null check (roles <@ array['annotator', 'adjudicator', 'admin', 'researcher']),
    pool text not null default 'any' constraint pool_known check (pool in ('any', 'human', 'generated')),
    pseudonym text not null default 'annotator-' || left(gen_random_uuid()::text, 8),
    primary key (project_id, user_id),
    unique (project_id, pseudonym)
);
create index on memberships (user_id);

create table consents (
    project_id bigint not null references projects,
    user_id bigint not null references users,
    text text not null,
    given_at timestamptz not null default now()
);
create index on consents (project_id, user_id);
create trigger permanent before update or delete on consents execute function refuse_change();

-- Browser logins and API tokens.
create table credentials (
    id uuid primary key default gen_random_uuid(),
    user_id bigint not null references users,
    kind text not null check (kind in ('login', 'token')),
    name text not null,
    secret_hash bytea not null unique,
    created_at timestamptz not null default now(),
    expires_at timestamptz
);
create index on credentials (user_id);

create table links (
    id uuid primary key default gen_random_uuid(),
    kind text not null check (kind in ('setup', 'invitation', 'reset', 'demo')),
    secret_hash bytea not null unique,
    email text,
    project_id bigint references projects,
    roles text[] not null default '{}',
    created_at timestamptz not null default now(),
    expires_at timestamptz not null
);

-- In the database, so that every server counts against the same limits.
create table attempts (
    key bytea primary key,
    count integer not null,
    resets_at timestamptz not null
);

-- A row is deleted once sent, as its body may hold a link.
create table outgoing_mail (
    id bigint generated always as identity primary key,
    recipient text not null,
    subject text not null,
    body text not null
);

create table audit_log (
    id bigint generated always as identity primary key,
    project_id bigint references projects,
    user_id bigint references users, -- null: the command line
    paper_id uuid,
    action text not null,
    at timestamptz not null default now()
);
create index on audit_log (project_id, id);
create trigger permanent before update or delete on audit_log execute function refuse_change();
