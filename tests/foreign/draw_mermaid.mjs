// Draws Mermaid text into the page, with the real package and its default settings.
import mermaid from "mermaid";

window.draw = async (text) => {
  document.body.innerHTML = (await mermaid.render("graph", text)).svg;
};
