/** The shapes that the workbench and the desk share. Only the type checker reads this file. */

/**
 * @typedef {object} Segment
 * @property {string} id
 * @property {string} html
 * @property {string} section
 * @property {boolean} heading
 * @property {boolean} item Begins a bullet or a numbered point.
 *
 * @typedef {{id: string, number: number, segments: Segment[]}} Review
 * @typedef {{key: string, name: string, definition: string, retired: boolean}} ErrorType
 * @typedef {{source: string, passage: number | null, page: number | null, quote: string}} Evidence
 * @typedef {{id: number, source: string, level: number, html: string, anchors: string[]}} Passage
 */

/**
 * What is saved under one id: a label, a decision, or the private notes.
 * @typedef {object} Entry
 * @property {"fine" | "deficient" | null} [verdict]
 * @property {string | null} [error_type]
 * @property {string} [explanation]
 * @property {Evidence[]} [evidence]
 * @property {boolean} [unconfirmed] It was carried over from a sentence that was split or merged.
 * @property {boolean} [unsure] Of a label.
 * @property {string} [question] Of a label.
 * @property {boolean} [bulk] Of a label.
 * @property {string | null} [took] Of a decision.
 * @property {string} [note] Of a decision.
 * @property {string} [text] Of the notes.
 *
 * @typedef {Entry & {segment: string, version: number}} Saved
 * @typedef {Entry & {segment: string, letter: string}} Opinion An annotator's label, as the desk sees it.
 * @typedef {{saved: {segment: string, version: number}[], conflicts: Saved[]}} Receipt
 */

/**
 * A change that the server has not acknowledged.
 * @typedef {object} Change
 * @property {string} id A segment's id, or "notes".
 * @property {string} lane Only changes of one lane share a request.
 * @property {number} version The version that it is based on.
 * @property {Entry} value What the person sees.
 * @property {Entry} [sent] What may have reached the server, and so must be resent before `value`.
 * @property {Saved} [theirs] What the server holds instead, after a conflict.
 * @property {string} [refusal] Why the server would not take it.
 */

/**
 * @typedef {object} Context
 * @property {string} user_id
 * @property {{slug: string, name: string, kind: string}} project
 * @property {string} bundle_id
 * @property {string} title
 * @property {string} state
 * @property {boolean} has_pdf
 * @property {Review[]} reviews
 * @property {ErrorType[]} error_types
 * @property {{version: number, html: string}} guidelines
 *
 * @typedef {{segment: string, verdict: "fine" | "deficient", error_type: string | null, explanations: string[]}} Gold
 *
 * @typedef {Context & {
 *   id: string, can_reopen: boolean, practice: boolean, due_on: string | null, labels: Saved[],
 *   notes: {text: string, version: number}, place: string | null, flagged_reviews: string[],
 *   answers: {segment: string, question: string, answer: string}[], feedback: Gold[] | null,
 * }} Workbench
 *
 * @typedef {Context & {letters: string[], labels: Opinion[], disputes: string[], decisions: Saved[]}} Desk
 */

/**
 * A segment on the page.
 * @typedef {{id: string, index: number, review: Review, node: HTMLElement}} Sentence
 *
 * @typedef {Record<string, () => unknown>} Commands
 * @typedef {(run: Sentence[], change: (old: Entry, id: string) => Entry, step?: string) => void} Edit
 */

/**
 * What makes the shared bench a workbench or a desk.
 * @typedef {object} Screen
 * @property {import("./outbox.js").Outbox} outbox
 * @property {string} path The API path of the assignment or the bundle.
 * @property {string} finish The action below `path` that ends the work.
 * @property {() => Entry} edited The fields that any edit of a type, explanation or quote also sets.
 * @property {(id: string) => boolean} isOpen Whether the segment still needs work.
 * @property {(sentence: Sentence) => void} paint Draws a sentence's mark.
 * @property {() => boolean} render Draws the screen's own parts, and says whether they need the card.
 * @property {Commands} commands Always available.
 * @property {Commands} edits Unavailable once the work is read-only.
 * @property {string | null} [place] The segment to begin at.
 */

export {};
