// Why the ladder will not guess: what it would answer for each way a doubt could be settled.

const DOUBTS = ["unknown", "conflicting"];

/** The fields that stopped the descent without naming a cause. */
function fieldsInDoubt(state) {
  const { fields, value } = firstRung(state);
  if (value !== false && !DOUBTS.includes(value)) return [];
  return fields.filter((field) => state[field] === value);
}

function settlementsOf(field) {
  // A dependent source may be wrong, so an independent one could report either status.
  if (field === "activity_independent") {
    return settlementsOf("activity_status").map((change) => ({ [field]: true, ...change }));
  }
  const definite = STATUS_FIELDS[field].filter((status) => !DOUBTS.includes(status));
  return definite.map((status) => ({ [field]: status }));
}

function alternativesTo(state) {
  const fields = fieldsInDoubt(state);
  if (fields.length === 0) return [];
  const combine = (changes, field) =>
    changes.flatMap((change) => settlementsOf(field).map((more) => ({ ...change, ...more })));
  return fields
    .reduce(combine, [{}])
    .map((change) => ({ change, diagnosis: diagnoseGap({ ...state, ...change }) }));
}
