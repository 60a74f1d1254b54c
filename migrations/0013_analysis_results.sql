-- The reviews and sentences behind the figures of an analysis that was run.
create table analysis_items (
    run_id uuid not null references runs,
    part text not null,     -- a section, or the question that was asked
    decision text not null, -- of the papers that it was compared among; 'all' if that makes no difference
    review_id uuid not null references reviews on delete cascade,
    segment_id uuid,        -- null for the whole review
    value float8,
    other_review_id uuid,   -- what it was compared with: a review, a text from it, or a text from the paper
    other_text text
);
create index on analysis_items (run_id, part, decision);
create index on analysis_items (review_id);

-- Tells quickly whether a project's sentences have been cut anew.
create index on segments (bundle_id) where archived;

-- The section of each segment of a snapshot, and '' for a heading. It is filled on first use, and can be deleted.
create table snapshot_sections (
    snapshot_id bigint not null,
    review_id uuid not null,
    sections text[] not null,
    primary key (snapshot_id, review_id)
);
