// An audit's grouping controls: the attributes to compare by, the age bands and the case filters.

import { ProblemError } from "../lib/api.js";
import { h, setChildren } from "../lib/dom.js";
import { formatTitle } from "../lib/format.js";
import { markInvalidControl } from "./field-errors.js";
import {
  createCheckbox,
  createInput,
  createSelect,
  createSuggestions,
  renderCheckboxLabel,
  renderField,
  renderOptions,
} from "./forms.js";
import { renderButton } from "./widgets.js";

// These two constants mirror service/audit/data/groups.py.
const DEFAULT_AGE_EDGES = [15, 30, 45, 60, 75, 90];
const MAX_CATEGORICAL_VALUES = 10;

const isNumber = (value) => Number.isFinite(Number(value));

export class AuditGroups {
  /** The input for extra attributes and intersections. The caller inserts it into the document. */
  extraAttributesInput = createInput({ placeholder: "race*sex" });
  /** The attribute names, for inputs that take one. The caller inserts its element into the document. */
  attributeSuggestions = createSuggestions();
  #checkboxes = new Map();
  #attributeValues = new Map();
  #filters = new Set();
  #attributeList = h("div.row");
  #ageEdgesInput = createInput({
    placeholder: DEFAULT_AGE_EDGES.join(", "),
    pattern: "[ ,]*([0-9]{1,3}([ ,]+|$))*",
    title: "Ages in whole years, such as 50, 70",
    oninput: () => this.#updateHints(),
  });
  #bandPreview = h("span");
  #ageEdgesField = renderField("Split ages at", this.#ageEdgesInput, this.#bandPreview);
  #filterList = h("div");
  #addFilterButton = renderButton("Add a filter", () => this.#addFilter());
  #filterFieldset = h(
    "fieldset",
    h("legend", "Include only"),
    this.#filterList,
    h(
      "p.row",
      this.#addFilterButton,
      h("small", "Such as one site. Filter an attribute twice to keep two of its groups."),
    ),
  );

  #attributeFieldset = h(
    "fieldset",
    h("legend", "Compare groups by"),
    this.#attributeList,
    h("div.fields", this.#ageEdgesField),
  );

  element = [this.#attributeFieldset, this.#filterFieldset];

  /** The control of each API parameter. */
  get controls() {
    return { by: this.#attributeFieldset, where: this.#filterFieldset, bands: this.#ageEdgesInput };
  }

  /**
   * Set the selectable attributes from `attributeValues`, a map from each name to its known values.
   * An existing attribute keeps its checkbox state and filters; a new one uses `isCheckedByDefault(name)`.
   */
  setAttributes(attributeValues, isCheckedByDefault = () => true) {
    const names = [...attributeValues.keys()];
    this.#attributeValues = attributeValues;
    this.attributeSuggestions.setValues(names);
    this.#checkboxes = new Map(
      names.map((name) => [name, this.#checkboxes.get(name) ?? createCheckbox(isCheckedByDefault(name))]),
    );
    const checkboxLabels = [...this.#checkboxes].map(([name, checkbox]) =>
      renderCheckboxLabel(checkbox, formatTitle(name)),
    );
    setChildren(
      this.#attributeList,
      checkboxLabels.length
        ? checkboxLabels
        : h("p.text-muted", "No attribute, such as sex or site, is known yet."),
    );
    for (const filter of this.#filters) {
      const { attribute } = filter;
      if (attributeValues.has(attribute.value)) this.#populateAttributeSelect(attribute);
      else this.#removeFilter(filter);
    }
    this.#filterFieldset.hidden = !names.length;
    this.#ageEdgesField.hidden = this.#ageEdgesInput.disabled = !this.#hasNumericAges;
    this.#updateHints();
  }

  get fields() {
    const filtersByAttribute = Map.groupBy(this.#filters, ({ attribute }) => attribute.value);
    const where = Object.fromEntries(
      [...filtersByAttribute].map(([name, filters]) => [
        name,
        [...new Set(filters.map(({ group }) => group.value.trim()))],
      ]),
    );
    const checkedEntries = [...this.#checkboxes].filter(([, checkbox]) => checkbox.checked);
    const by = [
      ...checkedEntries.map(([name]) => name),
      ...this.extraAttributesInput.value.split(",").filter((name) => name.trim()),
    ];
    if (this.#checkboxes.size && !by.length) {
      markInvalidControl(this.#attributeFieldset);
      throw new ProblemError({ detail: "Tick at least one attribute to compare groups by." });
    }
    return {
      by: by.length ? by : null,
      where,
      bands: this.#ageEdges.length ? { age: this.#ageEdges } : null,
    };
  }

  /** False if there is no age attribute, or if its values are already bands. */
  get #hasNumericAges() {
    const ages = this.#attributeValues.get("age");
    return ages !== undefined && (!ages.length || ages.some(isNumber));
  }

  get #ageEdges() {
    const enteredAges = this.#ageEdgesInput.disabled
      ? []
      : (this.#ageEdgesInput.value.match(/[1-9][0-9]*/g) ?? []);
    return [...new Set(enteredAges.map(Number))].sort((a, b) => a - b);
  }

  /** The band names that the service generates, such as "50-69" and "70+". */
  get #ageBands() {
    const lowerBounds = [0, ...(this.#ageEdges.length ? this.#ageEdges : DEFAULT_AGE_EDGES)];
    return lowerBounds.map((lowerBound, index) =>
      lowerBounds[index + 1] ? `${lowerBound}-${lowerBounds[index + 1] - 1}` : `${lowerBound}+`,
    );
  }

  #listGroups(name) {
    if (name === "age" && this.#hasNumericAges) return this.#ageBands;
    const values = [...new Set(this.#attributeValues.get(name))];
    const isBinnedByQuartile = values.length > MAX_CATEGORICAL_VALUES && values.every(isNumber);
    return isBinnedByQuartile ? [] : values.sort();
  }

  #populateAttributeSelect(attribute) {
    const choices = [...this.#attributeValues.keys()].map((name) => [name, formatTitle(name)]);
    return setChildren(attribute, renderOptions(choices, attribute.value));
  }

  #addFilter() {
    const suggestions = createSuggestions();
    const group = createInput({
      required: true,
      pattern: ".*\\S.*",
      title: "A group's name",
      list: suggestions.id,
    });
    const filter = { attribute: this.#populateAttributeSelect(createSelect([])), group, suggestions };
    filter.attribute.onchange = () => this.#updateHints();
    const onRemove = () => {
      this.#removeFilter(filter);
      this.#addFilterButton.focus();
    };
    filter.row = h(
      "div.fields.filter",
      renderField("Attribute", filter.attribute),
      renderField("Group", group),
      renderButton("Remove", onRemove, { "aria-label": "Remove the filter" }),
      suggestions.element,
    );
    this.#filters.add(filter);
    this.#filterList.append(filter.row);
    this.#updateHints();
    filter.attribute.focus();
  }

  #removeFilter(filter) {
    this.#filters.delete(filter);
    filter.row.remove();
  }

  #updateHints() {
    setChildren(this.#bandPreview, `Bands: ${this.#ageBands.join(", ")}.`);
    for (const { attribute, suggestions } of this.#filters)
      suggestions.setValues(this.#listGroups(attribute.value));
  }
}
