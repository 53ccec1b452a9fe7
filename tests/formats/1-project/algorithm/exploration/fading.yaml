_target_: mine.Fading
scale: 0.4
