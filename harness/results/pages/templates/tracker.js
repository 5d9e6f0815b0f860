// Filters and sorts a tracker's issues. Without it the page shows them all, with what can be closed first.
const form = document.querySelector(".filters");
const list = document.querySelector("#issues");
const issues = [...list.children];

function update() {
  const key = form.elements.order.value;
  issues.sort((a, b) => a.dataset[key] - b.dataset[key] || a.dataset[key].localeCompare(b.dataset[key]));
  for (const issue of issues) {
    issue.hidden = ["state", "labels", "release"].some((name) => {
      const wanted = form.elements[name].value;
      return wanted && !issue.dataset[name].split("\n").includes(wanted);
    });
    list.append(issue);
  }
  form.querySelector("output").value = `${issues.filter((issue) => !issue.hidden).length} of ${issues.length}`;
}

form.hidden = false;
form.addEventListener("change", update);
update();
