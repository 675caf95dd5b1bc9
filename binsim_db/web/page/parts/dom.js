// Makes elements. A child that is a string becomes a text node, so nothing that a user wrote is ever read as markup.

/** `h("a.button", { href, onclick }, "Text")`. Children may be nested lists; null, undefined and false are skipped. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("aria-") ? value != null : isShown(value)) {
      element.setAttribute(name, value === true && !name.startsWith("aria-") ? "" : value);
    }
  }
  return fill(element, children);
}

const isShown = (value) => value != null && value !== false;

/** Replaces an element's children, and gives the element. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isShown));
  return element;
}

let idsMade = 0;

export const newId = () => `part-${++idsMade}`;

/** Calls `action` once the calls have paused, so that typing does not ask the server at every letter. */
export function afterPause(action, milliseconds = 150) {
  let timer;
  return (...values) => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds, ...values);
  };
}
