-- Single sign-on, and accounts without their owner's name and address.

create table sign_ons (
    issuer text not null,
    subject text not null,
    user_id bigint not null references users,
    primary key (issuer, subject),
    unique (user_id, issuer)
);

alter table users
    add former_names text[] not null default '{}', -- the audit log holds them, so anonymising must know them
    add anonymised boolean not null default false,
    add check (not (anonymised and (active or site_admin)));

-- The one change that the audit log allows: anonymising rewrites the texts that name a person.
drop trigger permanent on audit_log;
create trigger permanent before update of id, project_id, user_id, paper_id, at or delete or truncate on audit_log
    execute function refuse_change();
create trigger permanent_text before update of action on audit_log
    when (current_setting('secondread.anonymising', true) is distinct from 'on') execute function refuse_change();
