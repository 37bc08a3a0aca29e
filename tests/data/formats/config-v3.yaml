format: 3
rules: {cleaners: 3}
variants: [{}, {cleaners: 2}]
starts: {positions: weak.txt}
