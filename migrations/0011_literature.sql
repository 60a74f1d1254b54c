-- The literature-review benchmark: articles, what models wrote about them, and the scores of that.

create table articles (
    id uuid primary key,
    project_id bigint not null references projects,
    number bigint generated always as identity, -- the order of import
    -- Files name an article by one of these three. Null is what no file has given.
    own_id text,
    doi text,
    title text,
    keywords text,
    abstract text,
    body text,
    cited jsonb, -- its own references
    journal text,
    discipline text, -- in place of its journal's
    key_points text[],
    key_points_by text, -- the model that extracted them; null if they were imported
    other_fields jsonb not null default '{}',
    unique (project_id, own_id),
    unique (project_id, doi)
);
create index on articles (project_id, number);

create table journal_disciplines (
    project_id bigint not null references projects,
    journal text not null,
    discipline text not null,
    primary key (project_id, journal)
);

-- One model's answer to one task on one article. A call that failed has no row.
create table article_outputs (
    id uuid primary key,
    project_id bigint not null references projects,
    article_id uuid not null references articles,
    model text not null,
    task text not null check (task in ('references', 'abstract', 'review')),
    text text not null,
    answered boolean not null, -- false if it was refused, cut off or unreadable, or lacks a part
    digest bytea not null, -- of the text and the references
    run_id uuid references runs, -- null if it was imported, as `recipe` is
    recipe bytea, -- a hash of the model's settings and the prompt
    archived boolean not null default false
);
create unique index on article_outputs (article_id, model, task) where not archived;
create index on article_outputs (project_id, model, task);
create index on article_outputs (run_id);

create table output_references (
    id uuid primary key default gen_random_uuid(),
    output_id uuid not null references article_outputs,
    position integer not null, -- from 0; the first ten are scored
    cited jsonb not null,
    display text not null,
    unique (output_id, position)
);

-- Checking a reference again in the same indexes changes its row, and keeps the id.
create table reference_checks (
    id uuid primary key default gen_random_uuid(),
    reference_id uuid not null references output_references,
    indexes text not null, -- their names
    local_revision bigint not null, -- that of the local index then, or 0 if it was not asked
    verdict text not null check (verdict in ('verified', 'wrong_details', 'not_found', 'unchecked')),
    real boolean, -- Equation 1; null where a look-up failed
    year integer, -- of the matched record, or else as cited
    details jsonb not null, -- the whole `scholar::Check`
    unique (reference_id, indexes),
    check (verdict <> 'unchecked' or real is null)
);

-- What could not be computed has no row.
create table output_scores (
    output_id uuid not null references article_outputs,
    metric text not null,
    scorer text not null, -- the model or the indexes; empty if it needs neither
    value float8 not null check (value between -1 and 1),
    covered boolean[], -- for each key point
    primary key (output_id, metric, scorer)
);

-- The leaderboards, which are worked out again when `revision` has moved on.
create table literature_results (
    project_id bigint primary key references projects,
    revision bigint not null default 1,
    results_of bigint,
    results jsonb
);
create function outdate_literature_results(project bigint) returns void language sql as $$
    insert into literature_results (project_id) values (project)
    on conflict (project_id) do update set revision = literature_results.revision + 1
$$;

create function archive_outputs_of_run() returns trigger language plpgsql as $$
begin
    update article_outputs set archived = true where run_id = new.id;
    perform outdate_literature_results(new.project_id);
    return null;
end $$;
create trigger archive_outputs after update of archived on runs
    for each row when (new.archived and new.kind = 'literature_tasks') execute function archive_outputs_of_run();
