_target_: lights.Lights
discrete: false
