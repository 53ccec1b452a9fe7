_target_: mine.SinePolicy
gain: 2.0
hidden: [4]
