-- Runs of every kind, the providers of models, and each call that was made.

alter table projects
    add kind text not null default 'reviews' check (kind in ('reviews', 'literature')),
    add forbid_hosted boolean not null default false,
    add daily_submissions integer constraint daily_submissions_range check (daily_submissions between 1 and 1000);

create table providers (
    name text constraint providers_name_taken primary key,
    kind text not null check (kind in ('openai', 'anthropic', 'gemini', 'local')),
    base_url text not null,
    key_variable text not null, -- the variable that holds its key, never the key
    token_field text not null default '',
    models text[] not null default '{}', -- those that researchers may name; empty for any
    in_house boolean not null default false,
    offered boolean not null default true,
    concurrency integer not null,
    per_minute integer,
    timeout_seconds integer not null default 300,
    retries integer not null default 5
);
insert into providers (name, kind, base_url, key_variable, models, in_house, concurrency)
values ('local', 'local', '', '', '{HuggingFaceTB/SmolLM2-135M-Instruct, Qwen/Qwen2.5-1.5B-Instruct}', true, 1);

create table prompt_templates (
    project_id bigint not null references projects,
    name text not null,
    version integer not null,
    text text not null,
    user_id bigint references users,
    created_at timestamptz not null default now(),
    primary key (project_id, name, version)
);
create trigger permanent before update or delete on prompt_templates execute function refuse_change();

-- Human reviews that an admin chose as examples for generated ones.
create table review_examples (
    project_id bigint not null references projects,
    outcome text not null check (outcome in ('accepted', 'rejected')),
    review_id uuid not null references reviews on delete cascade,
    primary key (project_id, outcome)
);

alter table runs
    drop constraint runs_kind_check,
    drop constraint runs_status_check,
    add check (status in ('queued', 'running', 'paused', 'done', 'failed', 'cancelled')),
    alter release_id drop not null,
    add settings jsonb,
    add paper_ids uuid[] not null default '{}', -- those that it touches, if it has no release
    add cap float8,
    add by_command boolean not null default false,
    add seen_at timestamptz not null default now(),
    add result jsonb,
    add summary text,
    add link text;
update runs set
    settings = jsonb_build_object('origin', origin, 'file_name', file_name, 'upload', encode(upload, 'hex')),
    result = (select result from scores where run_id = runs.id and headline);
update runs set
    summary = format('F1 %s on %s reviews', round((result #>> '{per_paper_mean, f1}')::numeric, 3), result ->> 'origin'),
    link = 'leaderboard?run=' || id
where result is not null;
alter table runs alter settings set not null, drop origin, drop file_name, drop upload;

-- No worker takes over the run of a command that was interrupted, so that it spends nothing unasked.
create function run_status(run runs) returns text language sql stable as $$
    select case when run.by_command and run.status in ('queued', 'running') and run.seen_at < now() - interval '15 s'
                then 'paused' else run.status end
$$;

-- The start of a prompt, which the calls about one paper share.
create table prompt_prefixes (
    hash bytea primary key,
    text text not null
);

create table calls (
    id bigint generated always as identity primary key,
    project_id bigint not null references projects,
    key bytea, -- of the model, settings and uncut prompt; null if the reply is not to be used again
    paid_by uuid not null references runs,
    address text not null,
    model text not null,
    max_tokens integer not null,
    temperature float8,
    prefix bytea not null references prompt_prefixes,
    rest text not null,
    body_cut integer not null, -- characters that did not fit
    reply text not null,
    raw text not null,
    ending text not null check (ending in ('finished', 'cut_off', 'refused')),
    input_tokens integer,
    cached_tokens integer,
    output_tokens integer,
    cost float8,
    created_at timestamptz not null default now()
);
create index on calls (key);
create index on calls (paid_by);
create trigger permanent before update or delete on calls execute function refuse_change();

create table run_calls (
    run_id uuid not null references runs,
    item text not null,
    title text not null,
    call_id bigint references calls,
    error text,
    primary key (run_id, item),
    check ((call_id is null) <> (error is null))
);

-- What a run's calls came to. `cost` is theirs whichever run paid, and `spent` is what this one paid.
create function run_usage(run uuid) returns jsonb language sql stable as $$
    select jsonb_build_object(
        'calls', count(c.id), 'failed', count(r.error), 'reused', count(*) filter (where paid_by <> run),
        'bodies_cut', count(*) filter (where body_cut > 0), 'input_tokens', sum(input_tokens), 'cached_tokens', sum(cached_tokens),
        'output_tokens', sum(output_tokens), 'cost', sum(cost), 'spent', (select sum(cost) from calls where paid_by = run))
    from run_calls r left join calls c on c.id = r.call_id where run_id = run having count(*) > 0
$$;
alter table runs add usage jsonb; -- `run_usage`, as it last stood

-- A row of the leaderboard. A model's run has one for each strategy, and any other has one with the run's id.
create table entries (
    id uuid primary key,
    run_id uuid not null references runs,
    strategy text not null,
    whole boolean not null, -- it covers the reviews that it does not mention, as having no flag
    unique (run_id, strategy)
);
insert into entries select id, id, '', true from runs where id in (select run_id from scores union select run_id from predictions);

alter table predictions drop constraint predictions_run_id_fkey;
alter table predictions rename run_id to entry_id;
alter table predictions add foreign key (entry_id) references entries on delete cascade;
-- An ensemble has several explanations of a flag.
update predictions set flags = (
    select coalesce(jsonb_object_agg(key, case when value = 'null' then '[]' else jsonb_build_array(value) end), '{}') from jsonb_each(flags)
);

alter table scores drop constraint scores_run_id_fkey;
alter table scores rename run_id to entry_id;
alter table scores add foreign key (entry_id) references entries on delete cascade;

create table published_boards (
    release_id bigint not null references releases,
    origin text not null,
    primary key (release_id, origin)
);

-- Both can be worked out again from the predictions and the release, and are where they are missing.
alter table scores add details jsonb;
create table board_standards (
    release_id bigint primary key references releases,
    boards jsonb not null
);
