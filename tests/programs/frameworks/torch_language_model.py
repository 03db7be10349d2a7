"""distilgpt2 through transformers, on the card and on the CPU. It downloads the model."""

import copy

import torch
from scenarios import main, scenario
from transformers import AutoModelForCausalLM, AutoTokenizer

NAME = "distilbert/distilgpt2"
model = AutoModelForCausalLM.from_pretrained(NAME)  # in evaluation mode, so without dropout
prompt = AutoTokenizer.from_pretrained(NAME)("A kernel that reads past the end of", return_tensors="pt")


def on_card(is_compiled):
    twin = copy.deepcopy(model).cuda()
    if is_compiled:
        twin.forward = torch.compile(twin.forward)
    return twin


def tokens_from(each):
    inputs = {name: tensor.to(each.device) for name, tensor in prompt.items()}
    return each.generate(**inputs, max_new_tokens=6, do_sample=False, pad_token_id=0).tolist()


def losses_around_a_step(each):
    tokens, optimizer, losses = prompt.input_ids.to(each.device), torch.optim.SGD(each.parameters(), 1e-3), []
    for _ in range(2):
        optimizer.zero_grad()
        loss = each(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


def trains_alike(twin):
    losses = losses_around_a_step(twin)
    torch.testing.assert_close(losses, losses_around_a_step(copy.deepcopy(model)), atol=1e-3, rtol=0)
    assert losses[1] < losses[0]


@scenario
def generates():
    assert tokens_from(on_card(False)) == tokens_from(model)


@scenario
def trains():
    trains_alike(on_card(False))


@scenario
def generates_compiled():
    assert tokens_from(on_card(True)) == tokens_from(model)


@scenario
def trains_compiled():
    trains_alike(on_card(True))


main()
