// The gapbatch ladder, generated from the Python rung table. Do not edit; regenerate with
//   python -m gapbatch.views.typescript > typescript/gapbatch.ts

export type Classification =
  | "present"
  | "closed_session"
  | "expected_halt"
  | "feed_outage"
  | "inactive"
  | "bar_builder_error"
  | "unknown"
  | "conflicting_evidence";

export type DecisiveLayer =
  | "bar"
  | "session"
  | "market_state"
  | "transport"
  | "activity"
  | "construction";

/** What is known about one slot. "unknown" is a value; null is an error. */
export interface DecisionState {
  readonly bar_state: "present" | "absent" | "unknown";
  readonly session_status: "open" | "closed" | "unknown" | "conflicting";
  readonly halt_status: "inactive" | "active" | "unknown" | "conflicting";
  readonly heartbeat_status: "healthy" | "lost" | "unknown" | "conflicting";
  readonly sequence_status: "continuous" | "gap" | "unknown" | "conflicting";
  readonly activity_status: "no_trades" | "trades" | "unknown" | "conflicting";
  readonly activity_independent: boolean;
  readonly evidence_ids: readonly string[];
}

/** The ladder's answer for one decision state. */
export interface Diagnosis {
  classification: Classification;
  decisive_layer: DecisiveLayer;
  reason: string;
  evidence_ids: string[];
  warnings: string[];
}

/** A rung holds when any of its `fields` has its `value`. The first that holds decides. */
export interface Rung {
  readonly layer: DecisiveLayer;
  readonly fields: readonly Exclude<keyof DecisionState, "evidence_ids">[];
  readonly value: string | boolean;
  readonly classification: Classification;
  readonly reason: string;
  readonly warning?: string;
}

export const CLASSIFIER_VERSION = "1";

export const STATUS_FIELDS = {
  bar_state: ["present", "absent", "unknown"],
  session_status: ["open", "closed", "unknown", "conflicting"],
  halt_status: ["inactive", "active", "unknown", "conflicting"],
  heartbeat_status: ["healthy", "lost", "unknown", "conflicting"],
  sequence_status: ["continuous", "gap", "unknown", "conflicting"],
  activity_status: ["no_trades", "trades", "unknown", "conflicting"],
} as const;

export const LADDER: readonly Rung[] = [
  {
    layer: "bar",
    fields: ["bar_state"],
    value: "present",
    classification: "present",
    reason: "A valid bar exists.",
  },
  {
    layer: "bar",
    fields: ["bar_state"],
    value: "unknown",
    classification: "unknown",
    reason: "It is not known whether a valid bar exists.",
  },
  {
    layer: "session",
    fields: ["session_status"],
    value: "conflicting",
    classification: "conflicting_evidence",
    reason: "Sources disagree on whether the venue was open.",
  },
  {
    layer: "session",
    fields: ["session_status"],
    value: "unknown",
    classification: "unknown",
    reason: "It is not known whether a bar was expected.",
  },
  {
    layer: "session",
    fields: ["session_status"],
    value: "closed",
    classification: "closed_session",
    reason: "The venue was closed.",
  },
  {
    layer: "market_state",
    fields: ["halt_status"],
    value: "conflicting",
    classification: "conflicting_evidence",
    reason: "Sources disagree on whether trading was halted.",
  },
  {
    layer: "market_state",
    fields: ["halt_status"],
    value: "unknown",
    classification: "unknown",
    reason: "No evidence says whether trading was halted.",
  },
  {
    layer: "market_state",
    fields: ["halt_status"],
    value: "active",
    classification: "expected_halt",
    reason: "Trading was halted for the whole slot.",
  },
  {
    layer: "transport",
    fields: ["heartbeat_status", "sequence_status"],
    value: "conflicting",
    classification: "conflicting_evidence",
    reason: "Sources disagree on whether the feed was healthy.",
  },
  {
    layer: "transport",
    fields: ["heartbeat_status"],
    value: "lost",
    classification: "feed_outage",
    reason: "The feed's heartbeat was lost.",
  },
  {
    layer: "transport",
    fields: ["sequence_status"],
    value: "gap",
    classification: "feed_outage",
    reason: "Messages are missing from the feed's sequence.",
  },
  {
    layer: "transport",
    fields: ["heartbeat_status", "sequence_status"],
    value: "unknown",
    classification: "unknown",
    reason: "No evidence says that the feed was both alive and complete.",
  },
  {
    layer: "activity",
    fields: ["activity_status"],
    value: "conflicting",
    classification: "conflicting_evidence",
    reason: "Sources disagree on whether anything traded.",
  },
  {
    layer: "activity",
    fields: ["activity_status"],
    value: "unknown",
    classification: "unknown",
    reason: "No evidence says whether anything traded.",
  },
  {
    layer: "activity",
    fields: ["activity_independent"],
    value: false,
    classification: "unknown",
    reason: "The only evidence of trading came by the same path as the bars.",
    warning: "Activity evidence is not independent, so it can share the fault under diagnosis.",
  },
  {
    layer: "activity",
    fields: ["activity_status"],
    value: "no_trades",
    classification: "inactive",
    reason: "The feed was healthy, and an independent source saw no eligible trade.",
  },
  {
    layer: "construction",
    fields: ["activity_status"],
    value: "trades",
    classification: "bar_builder_error",
    reason: "The feed was healthy and an independent source saw trades, yet no bar was built.",
  },
];

/** What each class means for repair. */
export const REPAIRS: Readonly<Record<Classification, string>> = {
  present: "Nothing to repair.",
  closed_session: "Drop the slot from the expected grid.",
  expected_halt: "Keep the absence and the halt's lineage.",
  feed_outage: "Recover the messages, then rebuild the bar.",
  inactive: "Leave the slot empty.",
  bar_builder_error: "Rebuild the bar from trades and keep the incident.",
  unknown: "Wait for evidence, or add it.",
  conflicting_evidence: "Quarantine the slot and reconcile the sources.",
};

const FIXES: Readonly<Record<keyof DecisionState, string>> = {
  bar_state: "write one of present, absent, unknown.",
  session_status: "write one of open, closed, unknown, conflicting.",
  halt_status: "write one of inactive, active, unknown, conflicting.",
  heartbeat_status: "write one of healthy, lost, unknown, conflicting.",
  sequence_status: "write one of continuous, gap, unknown, conflicting.",
  activity_status: "write one of no_trades, trades, unknown, conflicting.",
  activity_independent: "write the boolean true or false.",
  evidence_ids: "give a list of one or more ids, none of them blank.",
};

// Python's white space, which is not quite what String.prototype.trim removes.
const WHITESPACE =
  "\t\n\u000b\f\r\u001c\u001d\u001e\u001f \u0085\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u2028\u2029\u202f\u205f\u3000";

/** Input the caller can correct: what is wrong, and what to do about it. */
export class InputError extends Error {
  readonly problem: string;
  readonly fix: string;

  constructor(problem: string, fix: string) {
    super(`${problem}\nFix: ${fix}`);
    this.name = "InputError";
    this.problem = problem;
    this.fix = fix;
  }
}

/** Throw an error that names the first field that is missing or invalid. */
export function validateState(state: unknown, where = "state"): asserts state is DecisionState {
  if (!isMapping(state)) {
    throw new InputError(
      `${where}: found ${pythonType(state)}, not a mapping.`,
      `give an object with the fields ${Object.keys(FIXES).join(", ")}.`
    );
  }
  for (const [field, fix] of Object.entries(FIXES)) {
    const value = state[field];
    if (isValid(field, value)) continue;
    const shown = [...pythonRepr(value)].slice(0, 80).join("");
    const found = value === undefined ? "it is missing" : `found ${shown}`;
    throw new InputError(`${where}: field '${field}': ${found}.`, fix);
  }
}

/** The rung that decides a state. */
export function firstRung(state: DecisionState): Rung {
  validateState(state);
  const rung = LADDER.find(({ fields, value }) => fields.some((field) => state[field] === value));
  if (rung === undefined) throw new Error("the ladder decides every valid state");
  return rung;
}

/** Diagnose one decision state. Keys other than its fields are ignored. */
export function diagnoseGap(state: DecisionState): Diagnosis {
  const rung = firstRung(state);
  return {
    classification: rung.classification,
    decisive_layer: rung.layer,
    reason: rung.reason,
    evidence_ids: [...state.evidence_ids],
    warnings: rung.warning === undefined ? [] : [rung.warning],
  };
}

/** The class of one decision state. */
export function classifyGap(state: DecisionState): Classification {
  return firstRung(state).classification;
}

function isMapping(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

function isValid(field: string, value: unknown): boolean {
  if (field === "activity_independent") return typeof value === "boolean";
  if (field === "evidence_ids") {
    // Spreading fills the holes of a sparse array, which `every` would skip.
    return Array.isArray(value) && value.length > 0 && [...value].every(isId);
  }
  return STATUS_FIELDS[field as keyof typeof STATUS_FIELDS].some((status) => status === value);
}

function isId(id: unknown): boolean {
  return typeof id === "string" && [...id].some((character) => !WHITESPACE.includes(character));
}

// Messages spell types and values as Python does, so one bad state gives one message in both.

function pythonType(value: unknown): string {
  if (value === null || value === undefined) return "NoneType";
  if (Array.isArray(value)) return "list";
  if (typeof value === "number") return Number.isInteger(value) ? "int" : "float";
  if (typeof value === "boolean") return "bool";
  return typeof value === "string" ? "str" : typeof value;
}

function pythonRepr(value: unknown, parents: readonly unknown[] = []): string {
  if (value === null || value === undefined) return "None";
  if (typeof value === "boolean") return value ? "True" : "False";
  if (typeof value === "string") return pythonString(value);
  if (typeof value !== "object") return String(value);
  if (parents.includes(value)) return Array.isArray(value) ? "[...]" : "{...}";
  const inner = (item: unknown) => pythonRepr(item, [...parents, value]);
  if (Array.isArray(value)) return `[${[...value].map(inner).join(", ")}]`;
  const pairs = Object.entries(value).map(([key, item]) => `${inner(key)}: ${inner(item)}`);
  return `{${pairs.join(", ")}}`;
}

function pythonString(text: string): string {
  const quote = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(/\\|(?! )[\p{C}\p{Z}]/gu, pythonEscape);
  return quote + escaped.replaceAll(quote, `\\${quote}`) + quote;
}

function pythonEscape(character: string): string {
  if ("\\\t\n\r".includes(character)) return JSON.stringify(character).slice(1, -1);
  const hex = (character.codePointAt(0) ?? 0).toString(16);
  if (hex.length <= 2) return `\\x${hex.padStart(2, "0")}`;
  return hex.length <= 4 ? `\\u${hex.padStart(4, "0")}` : `\\U${hex.padStart(8, "0")}`;
}
