// The only module that anywidget loads. It is tiny, and loads the explorer from the channel widget.
//
// anywidget stops passing messages to a widget whose module took over two seconds to load, which a
// busy browser can cause at any size. The channel is a plain widget, to which no such limit applies.

async function render({ model, el }) {
  const channel = await model.widget_manager.get_model(model.get("_channel_id"));
  if (!channel.comm_live) {
    // The notebook has stored the widget's state, but the kernel that made it has gone.
    el.textContent = "Run this cell to open the explorer.";
    return undefined;
  }
  const url = URL.createObjectURL(new Blob([channel.get("script")], { type: "text/javascript" }));
  const { mount } = await import(url);
  URL.revokeObjectURL(url);
  return mount(channel, el);
}

export default { render };
