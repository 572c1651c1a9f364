cat "$here/hl-smi.csv"
