// A category is stored as an attribute for each value: species=cat, species=dog. A user wants to choose one of them.

/**
 * The categories among `attributes`, each with its `field` and its `members`. The counts tell them from a list of tags
 * such as colour=red: each of the `objects` has one value of a category, or all its values are unknown.
 */
export function categoriesIn(attributes, objects) {
  const byField = new Map();
  for (const attribute of attributes) {
    const at = attribute.name.indexOf("=");
    if (at < 1 || attribute.kind === "symmetric") continue;
    const field = attribute.name.slice(0, at);
    byField.set(field, [...(byField.get(field) ?? []), attribute]);
  }
  const isCategory = ({ members }) =>
    members.length > 1 && members.reduce((sum, { present }) => sum + present, members[0].unknown) === objects;
  return [...byField].map(([field, members]) => ({ field, members })).filter(isCategory);
}
