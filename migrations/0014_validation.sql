-- Samples of references that people judge, to measure the checker. Each is a bundle, with a segment for each reference.

create table validation_samples (
    bundle_id uuid primary key references bundles on delete cascade,
    project_id bigint not null references projects,
    number integer not null,
    indexes text not null,
    unique (project_id, number)
);

-- With the checker's findings as they were when the sample was drawn.
create table validation_items (
    bundle_id uuid not null references validation_samples on delete cascade,
    segment_id uuid not null,
    reference_id uuid not null references output_references,
    real boolean not null,
    verdict text not null,
    primary key (bundle_id, segment_id)
);
create index on validation_items (reference_id);

-- Whoever has been shown the verdicts on an article's references cannot judge a sample that has one of them.
create table verdict_readers (
    article_id uuid not null references articles,
    user_id bigint not null references users,
    primary key (article_id, user_id)
);
