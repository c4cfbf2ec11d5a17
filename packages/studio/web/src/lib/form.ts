/** What was typed into a form's field. An empty field is `undefined`, which leaves it out of a request. */
export function textIn(form: FormData, name: string): string | undefined {
  return (form.get(name) as string | null) || undefined;
}

export function numberIn(form: FormData, name: string): number | undefined {
  const text = textIn(form, name);
  return text === undefined ? undefined : Number(text);
}
