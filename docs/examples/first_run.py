import spendbrake

try:
    with spendbrake.Client().run(tenant="acme") as run:
        with run.reserve(model="gpt-6-luna", input_tokens=1000, max_output_tokens=500) as hold:
            reply = {"usage": {"input_tokens": 800, "output_tokens": 200}}  # Call the model here.
            hold.settle(reply)
        print(hold.cost_usd)
except spendbrake.Stopped as stop:
    print(stop.reason, stop.message)
