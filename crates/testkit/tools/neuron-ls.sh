cat "$here/neuron-ls.json"
