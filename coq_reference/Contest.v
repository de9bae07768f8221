(** * A vote with seats still to fill

    The labels [inside] vote for certain. Any [seats] of the labels [tied] join them.
    Class counts alone tell whether that choice can matter. *)

From KNN Require Export Plurality.

(** [c] wins even if it gets as few seats as possible, and any one rival as many. *)
Definition must_win (inside tied : list label) (seats : nat) (c : label) : bool :=
  let fewest := count inside c + (seats - (length tied - count tied c)) in
  let most d := count inside d + Nat.min seats (count tied d) in
  (0 <? fewest) && forallb (fun d => (d =? c) || (most d <? fewest)) (inside ++ tied).

(** [c] takes all the seats it can, and its rivals can fill the rest while staying behind. *)
Definition can_win (inside tied : list label) (seats : nat) (c : label) : bool :=
  let most := count inside c + Nat.min seats (count tied c) in
  let room d :=
    if d =? c then Nat.min seats (count tied c)
    else Nat.min (count tied d) (most - 1 - count inside d) in
  (0 <? most) && forallb (fun d => (d =? c) || (count inside d <? most)) inside &&
  (seats <=? list_sum (map room (nodup Nat.eq_dec tied))).

Definition is_forced (inside tied : list label) (seats : nat) (outcome : option label) : bool :=
  match outcome with
  | Some c => must_win inside tied seats c
  | None => forallb (fun c => negb (can_win inside tied seats c)) (inside ++ tied)
  end.

(** [chosen] fills the seats, with no more of any label than [tied] has. *)
Definition Seating (tied : list label) (seats : nat) (chosen : list label) : Prop :=
  length chosen = seats /\ forall x, count chosen x <= count tied x.

(** ** Lists as bags of labels *)

Lemma count_repeat c n x : count (repeat c n) x = if x =? c then n else 0.
Proof. induction n; simpl; rewrite ?count_cons; destruct (x =? c); auto; lia. Qed.

Lemma complete_bag : forall part whole, (forall x, count part x <= count whole x) ->
  exists rest, Permutation whole (part ++ rest).
Proof.
  induction part as [| h part IH]; intros whole Hle; [now exists whole |].
  assert (In h whole) as (a & b & ->)%in_split.
  { apply count_pos. specialize (Hle h). rewrite count_cons, Nat.eqb_refl in Hle. lia. }
  destruct (IH (a ++ b)) as [rest Hrest].
  - intros x. specialize (Hle x). rewrite count_app, !count_cons in *. lia.
  - exists rest. simpl. now rewrite <- Hrest, Permutation_middle.
Qed.

Lemma gather_label l c : exists others,
  length l = count l c + length others /\
  forall x, count others x = if x =? c then 0 else count l x.
Proof.
  destruct (complete_bag (repeat c (count l c)) l) as [others H].
  { intros x. rewrite count_repeat. destruct (Nat.eqb_spec x c) as [-> |]; lia. }
  exists others. split; [now rewrite (Permutation_length H), app_length, repeat_length |].
  intros x. rewrite (count_perm _ _ x H), count_app, count_repeat.
  pose proof (count_perm _ _ c H) as Hc. rewrite count_app, count_repeat, Nat.eqb_refl in Hc.
  destruct (Nat.eqb_spec x c) as [-> |]; lia.
Qed.

(** A bag with [room x] copies of each label, where only labels of [l] have any room. *)
Lemma bag_of_counts (room : label -> nat) l : (forall x, room x <= count l x) ->
  exists bag, length bag = list_sum (map room (nodup Nat.eq_dec l)) /\
              forall x, count bag x = room x.
Proof.
  intros Hroom. assert (H : forall classes, NoDup classes -> exists bag,
    length bag = list_sum (map room classes) /\
    forall x, count bag x = if in_dec Nat.eq_dec x classes then room x else 0).
  { induction 1 as [| c classes Hnew _ (bag & Hlen & Hcount)]; [now exists [] |].
    exists (repeat c (room c) ++ bag). split; [now rewrite app_length, repeat_length, Hlen |].
    intros x. rewrite count_app, count_repeat, Hcount.
    destruct (Nat.eqb_spec x c) as [-> |]; repeat destruct in_dec; simpl in *;
      solve [lia | intuition congruence]. }
  destruct (H _ (NoDup_nodup Nat.eq_dec l)) as (bag & Hlen & Hcount).
  exists bag. split; [easy |]. intros x. rewrite Hcount. specialize (Hroom x).
  destruct in_dec as [| Hout]; [easy |]. rewrite nodup_In, count_pos in Hout. lia.
Qed.

(** ** The extremes of a seating *)

Lemma seating_bounds tied seats chosen x : Seating tied seats chosen ->
  seats - (length tied - count tied x) <= count chosen x <= Nat.min seats (count tied x).
Proof.
  intros [<- [rest H]%complete_bag].
  rewrite (count_perm _ _ x H), (Permutation_length H), count_app, app_length.
  pose proof (count_le_length chosen x). pose proof (count_le_length rest x). lia.
Qed.

(** Seats can be filled from any large enough pool, giving [c] first pick. *)
Lemma seating_that_favours c pool seats : seats <= length pool ->
  exists chosen, Seating pool seats chosen /\ count chosen c = Nat.min seats (count pool c).
Proof.
  intros Henough. destruct (gather_label pool c) as (others & Hlen & Hcount).
  set (n := Nat.min seats (count pool c)). exists (repeat c n ++ firstn (seats - n) others).
  assert (Hsome : forall x, count (firstn (seats - n) others) x <= count others x).
  { intros x. rewrite <- (firstn_skipn (seats - n) others) at 2. rewrite count_app. lia. }
  repeat split.
  - rewrite app_length, repeat_length, firstn_length. lia.
  - intros x. specialize (Hsome x). rewrite Hcount in Hsome. rewrite count_app, count_repeat.
    destruct (Nat.eqb_spec x c); [subst x |]; lia.
  - specialize (Hsome c). rewrite Hcount in Hsome.
    rewrite count_app, count_repeat, Nat.eqb_refl in *. lia.
Qed.

(** One seating is both the worst for [c] and the best for its rival [d]. *)
Lemma seating_against c d tied seats : d <> c -> seats <= length tied ->
  exists chosen, Seating tied seats chosen /\
    count chosen c <= seats - (length tied - count tied c) /\
    count chosen d = Nat.min seats (count tied d).
Proof.
  intros Hd%Nat.eqb_neq Henough. destruct (gather_label tied c) as (others & Hlen & Hcount).
  destruct (seating_that_favours d (repeat c (seats - length others) ++ others) seats)
    as (chosen & [Hseats Hpool] & Hfavoured); [rewrite app_length, repeat_length; lia |].
  setoid_rewrite count_app in Hpool. setoid_rewrite count_repeat in Hpool.
  setoid_rewrite Hcount in Hpool. exists chosen. repeat split; [easy | | |].
  - intros x. specialize (Hpool x). destruct (Nat.eqb_spec x c); [subst x |]; lia.
  - specialize (Hpool c). rewrite Nat.eqb_refl in Hpool. lia.
  - now rewrite count_app, count_repeat, Hcount, Hd in Hfavoured.
Qed.

(** ** The tests are exact *)

Lemma must_win_spec inside tied seats c : seats <= length tied ->
  must_win inside tied seats c = true <->
  forall chosen, Seating tied seats chosen -> IsPlurality c (inside ++ chosen).
Proof.
  (* Idea: for each rival, a single seating is both the worst for [c] and the best for that rival.
     So the extremes that the test compares can really occur together. *)
  intros Henough. unfold must_win. rewrite andb_true_iff, Nat.ltb_lt.
  rewrite (all_rivals_behind (fun d => count inside d + Nat.min seats (count tied d)))
    by (intros x; rewrite count_pos, count_app; lia).
  setoid_rewrite plurality_by_counts. setoid_rewrite count_app. split.
  - intros [_ H] chosen Hchosen d Hd%H.
    pose proof (seating_bounds _ _ _ c Hchosen). pose proof (seating_bounds _ _ _ d Hchosen). lia.
  - intros H. apply and_comm. refine ((fun Hall => conj Hall _) _); cycle 1.
    + intros d Hd. destruct (seating_against c d tied seats) as (chosen & Hchosen & ? & ?); auto.
      specialize (H chosen Hchosen d Hd). lia.
    + specialize (Hall (S c)). lia.
Qed.

Lemma can_win_spec inside tied seats c :
  can_win inside tied seats c = true <->
  exists chosen, Seating tied seats chosen /\ IsPlurality c (inside ++ chosen).
Proof.
  (* Idea: cap each rival at one vote fewer than the most that [c] can get. A winning seating exists
     exactly when the labels under those caps can fill the seats. *)
  unfold can_win. rewrite !andb_true_iff, Nat.ltb_lt, Nat.leb_le.
  rewrite (all_rivals_behind (count inside)) by (intros x; rewrite count_pos; lia).
  set (room := fun d => if d =? c then _ else _).
  assert (Hroom : forall x, room x <= count tied x).
  { intros x. unfold room. destruct (Nat.eqb_spec x c) as [-> |]; lia. }
  destruct (bag_of_counts room tied Hroom) as (bag & Hsize & Hbag).
  set (capacity := list_sum _). replace capacity with (length bag) by exact Hsize.
  setoid_rewrite plurality_by_counts. setoid_rewrite count_app. split.
  - intros [[_ Hbehind] (chosen & [Hlen Hle] & Hc)%(seating_that_favours c)].
    setoid_rewrite Hbag in Hle. exists chosen. repeat split; [easy | intros x; now rewrite Hle |].
    intros d Hd. specialize (Hle d). specialize (Hbehind d Hd). rewrite Hbag in Hc.
    unfold room in Hle, Hc. rewrite Nat.eqb_refl in Hc. destruct (Nat.eqb_spec d c); lia.
  - intros (chosen & Hchosen & Hwins). pose proof (seating_bounds _ _ _ c Hchosen).
    repeat split; [specialize (Hwins (S c)); lia | intros d ?%Hwins; lia |].
    destruct Hchosen as [<- Hle]. destruct (complete_bag chosen bag) as [rest ->].
    + intros d. rewrite Hbag. specialize (Hwins d). specialize (Hle d). unfold room.
      destruct (Nat.eqb_spec d c) as [-> |]; lia.
    + rewrite app_length. lia.
Qed.

Lemma is_forced_spec inside tied seats outcome : seats <= length tied ->
  is_forced inside tied seats outcome = true <->
  forall chosen, Seating tied seats chosen -> IsVote outcome (inside ++ chosen).
Proof.
  destruct outcome as [c |]; [apply must_win_spec |]. intros _. simpl. rewrite forallb_forall.
  setoid_rewrite negb_true_iff. setoid_rewrite <- not_true_iff_false.
  setoid_rewrite can_win_spec. split.
  - intros H chosen Hchosen c Hc. apply (H c); [| eauto].
    destruct Hchosen as [_ Hle], Hc as [Hc _]. specialize (Hle c).
    rewrite count_pos, count_app in *. lia.
  - intros H c _ (chosen & Hchosen & Hc). now apply (H chosen Hchosen c).
Qed.

(** A tie can be forced although the choice is real: neither 3 nor 4 can break it. *)
Example forced_tie : is_forced [1; 1; 2; 2] [3; 4] 1 None = true.
Proof. reflexivity. Qed.
