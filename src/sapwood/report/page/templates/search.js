// What the search box finds. Every typed word must be in the row as a whole word or value, and a
// value that follows a column's name must be in that column.

const folded = (text) => text.toLowerCase().replace(/[\s="]+/g, " ").trim();

// "95" is not in "195" or "95.2". Scripts without case have no spaces between their words either.
function whole(word) {
  const letter = "[\\p{Cased}\\d]";
  const start = new RegExp(`^${letter}`, "u").test(word) ? `(?<!${letter}|\\d[.,](?=\\d))` : "";
  const end = new RegExp(`${letter}$`, "u").test(word) ? `(?!${letter}|(?<=\\d)[.,]\\d)` : "";
  const escaped = word.replace(/[\\^$.+?()[\]{}|]/g, "\\$&").replace(/\*+/g, "\\S*");
  return new RegExp(start + escaped + end, "u");
}

// All that the row shows when it is open, as pairs of a name and a text. Sentences have no name.
function fieldsOf(row) {
  const sentences = [row.reason, row.verdict, row.evidence, ...row.alternatives, ...row.influence];
  const valueText = (value) => [value ?? "missing"].flat().join("");
  row.fields ??= [
    ["", sentences.join(" | ")],
    ["row", row.name],
    ["rule", row.rules.join(" ") || "none"],
    ["incident", String(row.incident || "none")],
    ...columnsOf(row).map((name, at) => [name, valueText(row.values[at])]),
  ].map((field) => field.map(folded));
  return row.fields;
}

function having(value, names) {
  const pattern = whole(value);
  return (row) => fieldsOf(row).some(([name, text]) => (!names || names.includes(name)) && pattern.test(text));
}

// A name may be given in part, as "terminal" is of TERMINAL_ID, unless that is another's whole name.
function namedBy(typed, names) {
  return names.includes(typed) ? [typed] : names.filter((name) => whole(typed).test(name));
}

// Takes the first words off, and gives their test: of a name and its value, or else of one word.
function nextTest(words, names, rows) {
  for (let length = words.length - 1; length > 0; length--) {
    const named = namedBy(words.slice(0, length).join(" ").replace(/:$/, ""), names);
    const test = having(words[length], named);
    // In "invalid user admin", a column named user need not be meant.
    if (named.length && (/\d/.test(words[length]) || rows.some(test))) {
      words.splice(0, length + 1);
      return test;
    }
  }
  return having(words.shift());
}

function search(typed, rows) {
  const words = folded(typed).replace(/\bno (rule|incident)\b/, "$1 none").split(" ").filter(Boolean);
  if (!words.length) return rows;
  const names = ["row", "rule", "incident", ...new Set(rows.flatMap(columnsOf))].map(folded);
  const tests = [];
  while (words.length) tests.push(nextTest(words, names, rows));
  return rows.filter((row) => tests.every((test) => test(row)));
}
